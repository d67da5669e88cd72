// Keeps the parts of a page marked data-live up to date, by asking for the same page again.
const keepLive = document.getElementById("keep-live");
document.getElementById("live-switch").hidden = false;

async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  if (!response.ok) return;

  const freshPage = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const freshPart = freshPage.getElementById(part.id);
    const hasChanged = freshPart && freshPart.innerHTML !== part.innerHTML;
    const isBeingPressed = part.matches(":active");
    if (hasChanged && !isBeingPressed) replaceKeepingFocus(part, freshPart);
  }
}

function replaceKeepingFocus(part, freshPart) {
  const focused = document.activeElement;
  const hadFocus = part.contains(focused);
  part.replaceChildren(...freshPart.childNodes);
  if (!hadFocus) return;

  const controls = [...part.querySelectorAll("a, button")];
  const successor = controls.find((control) => control.id === focused.id && control.href === focused.href);
  successor?.focus({ preventScroll: true });
}

async function loop() {
  if (keepLive.checked && !document.hidden) await refresh().catch(() => {});
  setTimeout(loop, 2000);
}
setTimeout(loop, 1000);
