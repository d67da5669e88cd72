// The search box: its dialog.

const RESULTS_AT_ONCE = 10;

class SearchDialog {
  #api;
  #requests = new Requests();
  #answer = null; // What is shown, with the search that it answers as `asked`.
  #whenAnswered = null; // What Enter is to do, if it came before the answer.

  #input = element("input", {
    type: "search",
    dir: "auto",
    placeholder: "Search this site",
    maxlength: "1000",
    autocomplete: "off",
    autocapitalize: "off",
    autocorrect: "off",
    spellcheck: "false",
    enterkeyhint: "go",
    "aria-label": "Search this site",
    "aria-controls": "results",
  });
  #combobox = new Combobox(this.#input);
  #notes = element("div", { class: "notes", dir: "ltr", "aria-live": "polite" });
  #list = element("div", { id: "results", role: "listbox", "aria-label": "Results" });
  #scroller = element("div", { class: "scroller", tabindex: "-1" }, this.#list);
  #count = element("span", { role: "status" });
  element = element("dialog", { "aria-label": "Search" });
  #cover = new ScreenCover(this.element);

  // `api` is the URL of /api/search, with the crawl's name.
  constructor(api) {
    this.#api = api;
    this.element.append(this.#panel());
    this.#listen();
  }

  get query() {
    return this.#input.value;
  }

  // With no query, it shows the last search again.
  open(query) {
    // A page that has declared no colour scheme leaves the choice to the visitor's system.
    const scheme = getComputedStyle(document.body).colorScheme;
    this.element.style.colorScheme = scheme === "normal" ? "light dark" : scheme;
    this.#cover.fit();
    this.element.showModal();
    if (query) {
      this.#searchFor(query);
    } else {
      this.#input.select();
    }
  }

  #panel() {
    const close = button({ class: "close" }, () => this.element.close(), "Close");
    const hint = (keys, text) => element("span", {}, ...keys.map((key) => element("kbd", {}, key)), text);
    const hints = [hint(["↑", "↓"], "Move"), hint(["Enter"], "Open"), hint(["Esc"], "Close")];
    return element(
      "div",
      { class: "panel" },
      element("div", { class: "bar" }, icon("search"), this.#input, close),
      this.#notes,
      this.#scroller,
      element(
        "div",
        { class: "foot", dir: "ltr" },
        this.#count,
        element("span", { class: "hints", "aria-hidden": "true" }, ...hints),
      ),
    );
  }

  #listen() {
    this.#input.addEventListener("input", () => {
      this.#whenAnswered = null;
      this.#requests.afterPause(() => this.#search());
    });
    this.#list.addEventListener("click", (event) => this.#onClick(event));
    this.#list.addEventListener("mousemove", (event) => {
      const option = event.target.closest("[role=option]");
      if (option) this.#combobox.activate(option);
    });
    this.#scroller.addEventListener("mousedown", (event) => event.preventDefault()); // The input keeps the focus.
    this.element.addEventListener("keydown", (event) => this.#onKey(event));

    // The dialog fills the window, and its panel only a part. Selecting text may begin there and end outside.
    let isPressedOutside = false;
    this.element.addEventListener("mousedown", (event) => (isPressedOutside = event.target === this.element));
    this.element.addEventListener("click", () => isPressedOutside && this.element.close());
    this.element.addEventListener("close", () => {
      isPressedOutside = false;
      this.#whenAnswered = null;
    });

    // The page cannot see that these come from an input, and would take "s" or "/" for shortcuts of its own.
    for (const type of ["keydown", "keypress", "keyup"]) {
      this.element.addEventListener(type, (event) => event.stopPropagation());
    }
  }

  #onKey(event) {
    if (isComposing(event)) return;
    if (event.key === "Escape") {
      event.preventDefault(); // The browser would only empty the input.
      this.element.close();
    } else if (event.key === "Enter" && event.target === this.#input) {
      event.preventDefault();
      this.#onceAnswered(() => openChoice(this.#combobox.active, event));
    }
  }

  // A quick typist must not be sent to a result for half of the word.
  #onceAnswered(action) {
    if (this.#answer?.asked.q === this.query) {
      action();
    } else {
      this.#search();
      this.#whenAnswered = action;
    }
  }

  #onClick(event) {
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
    if (event.target.closest(".more")) {
      this.#showMore();
    } else if (event.target.closest("a") && !opensElsewhere) {
      this.element.close(); // The link may lead to a place in this very page, which then stays.
    }
  }

  #searchFor(query, options) {
    this.#input.value = query;
    this.#input.focus();
    this.#search(options);
  }

  #search({ exact = false } = {}) {
    if (this.query.trim()) {
      this.#send({ q: this.query, exact, typing: !exact }, []);
    } else {
      this.#requests.forget();
      this.#clear();
    }
  }

  #showMore() {
    const { asked, results } = this.#answer;
    if (asked.q === this.query) this.#send(asked, results);
  }

  // `earlier` are the results that these are to follow.
  #send(asked, earlier) {
    const parameters = { ...asked, limit: RESULTS_AT_ONCE, offset: earlier.length };
    this.element.classList.add("waiting");
    this.#requests.send(
      (signal) => fetchAnswer(this.#api, parameters, signal),
      (answer) => this.#show({ ...answer, asked, results: [...earlier, ...answer.results] }),
      (error) => this.#showFault(error),
    );
  }

  #show(answer) {
    const isContinued = answer.offset > 0;
    const place = isContinued ? this.#options().length - 1 : 0; // That of "Show more results".
    this.#answer = answer;
    this.#count.textContent = countText(answer);
    this.#notes.replaceChildren(
      ...notes(answer, {
        searchAsTyped: () => this.#searchFor(answer.asked.q, { exact: true }),
        searchFor: (query) => this.#searchFor(query),
      }),
    );
    if (!answer.total) {
      const query = element("b", { dir: "auto" }, answer.query);
      this.#notes.append(element("p", { class: "empty" }, "No page matches ", query, ". Try other words."));
    }

    this.#list.replaceChildren(...resultGroups(answer.results));
    if (answer.results.length < answer.total) {
      this.#list.append(element("div", { class: "more", role: "option", dir: "ltr" }, "Show more results"));
    }
    this.#combobox.offer(this.#options());
    this.#combobox.activate(this.#options()[place] ?? null);
    if (isContinued) {
      this.#combobox.active?.scrollIntoView({ block: "nearest" });
    } else {
      this.#scroller.scrollTop = 0;
    }

    if (answer.asked.q === this.query) {
      const action = this.#whenAnswered;
      this.#whenAnswered = null;
      this.element.classList.remove("waiting");
      action?.();
    }
  }

  #showFault(error) {
    this.#clear();
    const retry = button({ class: "link" }, () => this.#searchFor(this.query), "Try again");
    const message = error instanceof Refusal ? error.message : "Search is not available just now.";
    this.#notes.append(element("p", { class: "empty" }, message, " ", retry));
    if (error instanceof TypeError) {
      // A browser does not tell a script which of these it is.
      console.warn(
        `Search: cannot read ${this.#api}. Check that the server is up, that the crawl is public (crawler publish), ` +
          `and that it has pages of ${location.origin} or the server has --allow-origin ${location.origin}.`,
      );
    }
  }

  #clear() {
    this.#answer = null;
    this.#whenAnswered = null;
    this.#count.textContent = "";
    this.#notes.replaceChildren();
    this.#list.replaceChildren();
    this.#combobox.offer([]);
    this.element.classList.remove("waiting");
  }

  #options() {
    return this.#list.querySelectorAll("[role=option]");
  }
}

// The server's own words for why it gave no results.
class Refusal extends Error {}

async function fetchAnswer(api, parameters, signal) {
  const url = new URL(api);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const response = await fetch(url, { signal, credentials: "omit" });
  const body = await response.json();
  if (Array.isArray(body.results)) return body;
  throw typeof body.error === "string" ? new Refusal(body.error) : new Error("The answer has no results.");
}
