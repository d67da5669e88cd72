// The search box: elements for the API's answers. Nothing is parsed as HTML, so a site's text stays text.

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
  // A button is a block, so any stop that followed it could be left alone on the next line.
  const offer = (action, ...words) => button({ class: "link" }, action, ...words);
  const meant = answer.did_you_mean?.trim();
  const lines = [];
  if (answer.is_corrected) {
    const asTyped = offer(searchAsTyped, "Search instead for ", bold(answer.query));
    lines.push(["Showing results for ", bold(meant), ". ", asTyped]);
  } else if (meant) {
    lines.push([offer(() => searchFor(meant), "Did you mean ", bold(meant), "?")]);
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
  const { section, snippet } = partsOf(result);
  const foundWords = [...section, ...snippet].filter(isMark).map((mark) => mark.textContent);

  // A heading such as "Bugfixes", which has none of the words, says less of the result than the page's title does.
  const leadsWithSection = section.some(isMark);
  const heading = line("heading", leadsWithSection ? section : markedWords(title, foundWords));
  const place = section.length ? section : [address];
  const source = line("source", leadsWithSection ? [title] : place);
  if (result.type === "pdf") source.prepend(element("span", { class: "badge" }, "PDF"), " ");

  const lines = [heading, source, element("span", { class: "snippet" }, ...snippet)];
  const best = option(result.section_url, leadsWithSection ? "section" : "page", lines);
  const others = result.other_sections
    .filter((other) => isWebUrl(other.section_url))
    .map((other) => option(other.section_url, "section", [line("heading", markedWords(other.section, foundWords))]));

  // dir="auto" on the group would look at the heading alone, which in any language may be a name from code.
  const group = element("div", { class: "group", role: "group", "aria-label": title }, best, ...others);
  group.dir = [title, result.snippet].some(isRightToLeft) ? "rtl" : "ltr";
  return group;
}

function option(url, iconName, lines) {
  const text = element("span", { class: "text" }, ...lines);
  return element("a", { role: "option", href: url, tabindex: "-1" }, icon(iconName), text, icon("enter"));
}

function line(className, pieces) {
  return element("span", { class: className }, element("bdi", {}, ...pieces));
}

// A result's section and snippet, as lists of strings and marks. A snippet that begins with its section's heading
// gives that up, with the highlights in it. The search pages do the same in result_parts.py.
function partsOf(result) {
  const { section, title, snippet } = result;
  if (!section || section === title) return { section: [], snippet: markedSnippet(result, 0) };
  if (!snippet.startsWith(`${section} `)) return { section: [section], snippet: markedSnippet(result, 0) };
  const length = [...section].length;
  return { section: markedSnippet(result, 0, length), snippet: markedSnippet(result, length + 1) };
}

// A stretch of the snippet. Highlights count code points, where a string's own indexes count UTF-16 units.
function markedSnippet({ snippet, highlights }, start, end = Infinity) {
  const characters = [...snippet].slice(0, end);
  const slice = (from, to) => characters.slice(Math.max(from, start), to).join("");
  const pieces = [];
  let position = start;
  for (const [foundStart, foundEnd] of highlights) {
    if (foundEnd <= start || foundStart >= end) continue;
    pieces.push(slice(position, foundStart), element("mark", {}, slice(foundStart, foundEnd)));
    position = foundEnd;
  }
  return [...pieces, slice(position)];
}

function isMark(piece) {
  return piece instanceof Element;
}

// Titles and other sections have no highlights of their own, so they get the words that were found in the snippet.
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
