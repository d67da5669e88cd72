// Keeps the parts of a page marked data-live up to date, by asking for the same page again. If it cannot, it says so.
const keepLive = document.getElementById("keep-live");
const staleNotice = document.getElementById("stale");
const PATIENCE_MS = 8000;
let freshAt = new Date();
document.getElementById("live-switch").hidden = false;

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const isSignedOut = response.redirected;
  const isGone = response.status === 404;
  if (isSignedOut || isGone) return location.replace(location.pathname + location.search);
  if (!response.ok) return markStale(`The server answers with the error ${response.status}.`);

  const freshPage = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const freshPart = freshPage.getElementById(part.id);
    const hasChanged = freshPart && freshPart.innerHTML !== part.innerHTML;
    const isBeingPressed = part.matches(":active");
    if (hasChanged && !isBeingPressed) replaceKeepingFocus(part, freshPart);
  }
  freshAt = new Date();
  document.body.classList.remove("stale");
  staleNotice.textContent = "";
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

// The styles then hide what is marked data-now, which holds only for the moment.
function markStale(cause) {
  const words = `${cause} This page is out of date: it shows how things stood at ${freshAt.toLocaleTimeString()}.`;
  document.body.classList.add("stale");
  if (staleNotice.textContent !== words) staleNotice.textContent = words;
}

async function loop() {
  if (!keepLive.checked) markStale("Updates are off.");
  else if (!document.hidden) await refresh().catch(() => markStale("The server does not answer."));
  setTimeout(loop, 2000);
}
setTimeout(loop, 1000);
