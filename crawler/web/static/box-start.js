// The search box: its place in the owner's page, and the ways to open it.

const HOST_TAG = "crawler-search";
const USUAL_TRIGGER = "[data-crawler-search]";
const TEXT_INPUT = "input:is(:not([type]), [type=search], [type=text])";

function start(styles) {
  const script = document.currentScript;
  if (document.readyState === "loading") {
    document.addEventListener("DOMContentLoaded", () => install(script, styles));
  } else {
    install(script, styles);
  }
}

function install(script, styles) {
  if (document.querySelector(HOST_TAG)) return; // The script has been included twice.

  const api = new URL("api/search", script.src);
  if (script.dataset.name) api.searchParams.set("name", script.dataset.name);
  const dialog = new SearchDialog(api);

  // Unlike a <style>, a constructed sheet needs nothing of the page's Content-Security-Policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);
  const host = document.createElement(HOST_TAG);
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [sheet];
  root.append(dialog.element);
  document.documentElement.append(host); // Not in <body>, which a page may transform or replace.

  const trigger = triggerSelector(script);
  listenForShortcut(dialog);
  listenForTrigger(dialog, trigger);
  if (!document.querySelector(trigger)) addOwnButton(root, dialog, trigger);
}

function triggerSelector(script) {
  const selector = script.dataset.trigger || USUAL_TRIGGER;
  try {
    document.querySelector(selector);
    return selector;
  } catch {
    console.error(`Search: data-trigger="${selector}" is not a CSS selector. Write it like "#search".`);
    return USUAL_TRIGGER;
  }
}

// Events are taken as they come down to the page, so that a search that came with its theme does not open too.
function intercept(type, listener) {
  window.addEventListener(type, listener, { capture: true });
}

function consume(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function listenForShortcut(dialog) {
  intercept("keydown", (event) => {
    const isInEditor = event.target.isContentEditable; // There it makes a link.
    if (!isSearchShortcut(event) || isInEditor) return;
    consume(event);
    if (dialog.element.open) {
      dialog.element.close();
    } else {
      dialog.open();
    }
  });
}

// The trigger is a button, a link, an input, or a form around one. Focus alone opens nothing, so Tab can pass it.
function listenForTrigger(dialog, selector) {
  function open(event) {
    const trigger = event.target.closest?.(selector);
    if (!trigger) return;
    consume(event);

    const input = trigger.matches(TEXT_INPUT) ? trigger : trigger.querySelector(TEXT_INPUT);
    dialog.open(input?.value);
    if (input) dialog.element.addEventListener("close", () => (input.value = dialog.query), { once: true });
  }

  intercept("click", open);
  intercept("compositionend", open);
  intercept("input", (event) => {
    if (!event.isComposing && event.target.value) open(event);
  });
  intercept("keydown", (event) => {
    if (event.key === "Enter" && !isComposing(event)) open(event);
  });
}

function addOwnButton(root, dialog, trigger) {
  const shortcut = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ K" : "Ctrl K";
  const opener = button(
    { class: "opener", part: "button", "aria-haspopup": "dialog", "aria-keyshortcuts": "Control+K Meta+K" },
    () => dialog.open(),
    icon("search"),
    "Search",
    element("kbd", { "aria-hidden": "true" }, shortcut),
  );
  root.append(opener);

  // A phone pans over a page that is too wide before it scrolls, and a fixed button would slide away meanwhile.
  visualViewport.addEventListener("scroll", () => {
    opener.style.translate = `0 ${visualViewport.offsetTop}px`;
  });

  // A page that is drawn by scripts may get its trigger later.
  const observer = new MutationObserver(() => {
    if (!document.querySelector(trigger)) return;
    opener.remove();
    observer.disconnect();
  });
  observer.observe(document.documentElement, { childList: true, subtree: true });
}
