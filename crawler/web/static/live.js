// Keeps the parts of a page marked data-live up to date, by asking for the same page again.
const keepLive = document.getElementById("keep-live");
document.getElementById("live-switch").hidden = false;

async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.innerHTML === part.innerHTML || part.matches(":active")) continue;
    const focused = part.contains(document.activeElement) ? document.activeElement : null;
    part.replaceChildren(...next.childNodes);
    if (focused) {
      const same = (each) => each.id === focused.id && each.href === focused.href;
      [...part.querySelectorAll("a, button")].find(same)?.focus({ preventScroll: true });
    }
  }
}

async function loop() {
  if (keepLive.checked && !document.hidden) await refresh().catch(() => {});
  setTimeout(loop, 2000);
}
setTimeout(loop, 1000);
