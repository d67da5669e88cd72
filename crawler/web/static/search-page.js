// Results as one types on the server's own search pages. It asks for the page that the form would lead to, and
// takes the results from that.
const form = document.getElementById("search");
const input = form.elements.q;
const count = document.getElementById("count");
const found = document.getElementById("found");
const firstPath = location.pathname;
const requests = new Requests();
const combobox = new Combobox(input);

// A search that is still being typed has one entry in the history, so Back leads to the one before it.
let isDraft = false;

function search({ typing }) {
  const fields = [...new FormData(form)].filter(([, value]) => value.trim());
  const url = new URL(fields.length ? form.action : firstPath, location.href);
  url.search = new URLSearchParams(fields);
  if (typing && input.value.trim()) url.searchParams.set("typing", "true");

  load(url, () => {
    if (isDraft) {
      history.replaceState(null, "", url);
      isDraft = typing;
    } else if (url.href !== location.href) {
      history.pushState(null, "", url);
      isDraft = typing;
    }
  });
}

function load(url, remember) {
  requests.send(
    (signal) => fetchPage(url, signal),
    (page) => {
      remember?.();
      show(page);
    },
    showFault,
  );
}

async function fetchPage(url, signal) {
  const response = await fetch(url, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("found")) throw new Error(`The server answered ${response.status}.`);
  return page;
}

function show(page) {
  document.title = page.title;
  count.textContent = page.getElementById("count").textContent;
  found.replaceChildren(...page.getElementById("found").childNodes);
  offerResults();
}

function showFault() {
  count.textContent = "Search is not available just now. Press Search to try again.";
  found.replaceChildren();
  offerResults();
}

// The popup is a grid, because a listbox would hide the results' headings and links from a screen reader.
function offerResults() {
  const choices = found.querySelectorAll("[data-choice]");
  combobox.offer(choices);
  if (!choices.length) return;

  const results = document.getElementById("results");
  results.role = "grid";
  results.ariaLabel = "Results";
  for (const row of results.children) row.role = "row";
  for (const cell of results.querySelectorAll("[data-choice], .divider")) cell.role = "gridcell";
}

// Going back, a browser would leave what was typed last beside the results of what was typed before.
function fillFormFromUrl() {
  const parameters = new URLSearchParams(location.search);
  for (const field of form.querySelectorAll("[name]")) {
    field.value = parameters.get(field.name) ?? "";
  }
}

form.addEventListener("input", () => {
  combobox.activate(null);
  requests.afterPause(() => search({ typing: true }));
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  search({ typing: false });
  if (matchMedia("(pointer: coarse)").matches) input.blur(); // A phone's keyboard would hide the results.
});

input.addEventListener("keydown", (event) => {
  if (!combobox.active || isComposing(event)) return;
  if (event.key === "Enter") {
    event.preventDefault();
    openChoice(combobox.active.querySelector("a"), event);
  } else if (event.key === "Escape") {
    event.preventDefault();
    combobox.activate(null);
    input.scrollIntoView({ block: "nearest" });
  }
});

addEventListener("keydown", (event) => {
  if (!isSearchShortcut(event)) return;
  event.preventDefault();
  input.focus();
  input.select();
});

addEventListener("popstate", () => {
  isDraft = false;
  requests.forget();
  fillFormFromUrl();
  load(location.href);
});

addEventListener("pageshow", (event) => {
  if (event.persisted) fillFormFromUrl();
});

input.ariaHasPopup = "grid";
input.setAttribute("aria-controls", "results");
offerResults();
