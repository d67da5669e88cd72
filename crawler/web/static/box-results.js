// The search box, part 1: elements for the API's answers. Nothing is parsed as HTML, so a site's text stays text.

const ICONS = {
  search: "M16.5 16.5 21 21M19 11a8 8 0 1 1-16 0 8 8 0 0 1 16 0Z",
  page: "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8l-5-5Zm0 0v5h5M9 13h6m-6 4h4",
  section: "M5 9h15M4 15h15M10.5 4l-2 16m7-16-2 16",
  enter: "M20 5v6a3 3 0 0 1-3 3H5m4-4-4 4 4 4",
};

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", onClick);
  return made;
}

function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS(svg.namespaceURI, "path");
  path.setAttribute("d", ICONS[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon ${name}`);
  svg.ariaHidden = "true";
  svg.append(path);
  return svg;
}

function countText({ total, total_with_all_words: full }) {
  const number = (count) => count.toLocaleString("en");
  const results = (count) => `${number(count)} ${count === 1 ? "result" : "results"}`;
  if (total === 0) return "No results";
  if (full === total) return results(total);
  if (full === 0) return `${results(total)} with only some of the words`;
  return `${results(full)} with all the words, and ${number(total - full)} with some`;
}

// What was done to the query, and the other searches that are on offer.
function notes(answer, { searchAsTyped, searchFor }) {
  const bold = (text) => element("b", { dir: "auto" }, text);
  const offer = (text, action) => button({ class: "link", dir: "auto" }, action, text);
  const meant = answer.did_you_mean;
  const lines = [];
  if (answer.is_corrected) {
    lines.push(["Showing results for ", bold(meant), ". Search instead for ", offer(answer.query, searchAsTyped), "."]);
  } else if (meant) {
    lines.push(["Did you mean ", offer(meant, () => searchFor(meant)), "?"]);
  }
  if (answer.excluded.length) {
    const excluded = answer.excluded.flatMap((words) => [" or ", bold(words)]).slice(1);
    lines.push(["Leaving out pages with ", ...excluded, "."]);
  }
  return lines.map((line) => element("p", {}, ...line));
}

// A group of options for each page.
function resultGroups(results) {
  const groups = [];
  let previous;
  for (const result of results) {
    if (previous?.has_all_words && !result.has_all_words) {
      groups.push(element("div", { class: "divider", "aria-hidden": "true" }, "With only some of the words"));
    }
    if (isWebUrl(result.url) && isWebUrl(result.section_url)) groups.push(resultGroup(result));
    previous = result;
  }
  return groups;
}

function resultGroup(result) {
  const address = readableAddress(result.url);
  const title = result.title || address;
  const hasSection = Boolean(result.section) && result.section !== title;
  const snippet = markedSnippet(result);
  const foundWords = [...snippet.querySelectorAll("mark")].map((mark) => mark.textContent);
  const heading = (text) =>
    element("span", { class: "heading" }, element("bdi", {}, ...markedWords(text, foundWords)));

  const source = element("span", { class: "source" }, element("bdi", {}, hasSection ? title : address));
  if (result.type === "pdf") source.prepend(element("span", { class: "badge" }, "PDF"), " ");
  const best = option(result.section_url, hasSection ? "section" : "page", [
    heading(hasSection ? result.section : title),
    source,
    snippet,
  ]);
  const others = result.other_sections
    .filter((other) => isWebUrl(other.section_url))
    .map((other) => option(other.section_url, "section", [heading(other.section)]));

  // dir="auto" on the group would look at the heading alone, which in any language may be a name from code.
  const group = element("div", { class: "group", role: "group", "aria-label": title }, best, ...others);
  group.dir = [title, result.snippet].some(isRightToLeft) ? "rtl" : "ltr";
  return group;
}

function option(url, iconName, lines) {
  const text = element("span", { class: "text" }, ...lines);
  return element("a", { role: "option", href: url, tabindex: "-1" }, icon(iconName), text, icon("enter"));
}

// Highlights count code points, where a string's own indexes count UTF-16 units.
function markedSnippet({ snippet, highlights }) {
  const characters = [...snippet];
  const slice = (start, end) => characters.slice(start, end).join("");
  const marked = element("span", { class: "snippet" });
  let done = 0;
  for (const [start, end] of highlights) {
    marked.append(slice(done, start), element("mark", {}, slice(start, end)));
    done = end;
  }
  marked.append(slice(done));
  return marked;
}

// A heading has no highlights of its own, so it gets those words that were found in the snippet.
function markedWords(text, words) {
  if (!words.length) return [text];
  const longestFirst = words.toSorted((one, other) => other.length - one.length);
  const escaped = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const wholeWords = new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join("|")})(?![\\p{L}\\p{N}])`, "iu");
  return text.split(wholeWords).map((piece, place) => (place % 2 ? element("mark", {}, piece) : piece));
}

function isRightToLeft(text) {
  return element("span", { dir: "auto" }, text).matches(":dir(rtl)");
}

function isWebUrl(url) {
  return /^https?:\/\//.test(url);
}

function readableAddress(url) {
  const { host, pathname, search } = new URL(url);
  const address = (host === location.host ? "" : host) + pathname + search;
  try {
    return decodeURI(address);
  } catch {
    return address; // Its escapes are not UTF-8.
  }
}
