// What the search pages and the search box share: answers in order, and the keyboard.

const TYPING_PAUSE_MS = 50;
const BUSY_PAUSE_MS = 250; // While an answer is still awaited, so that a slow server is asked less.
const TIMEOUT_MS = 15_000;

// Shows an answer unless a newer one has been shown. Older requests are not aborted, since on a slow network
// nothing would then appear until the typing stopped.
class Requests {
  #started = 0;
  #shown = 0;
  #timer;

  // `ask` takes an AbortSignal and gives the answer. `show` gets that, or else `fail` gets the error.
  async send(ask, show, fail) {
    clearTimeout(this.#timer);
    const number = ++this.#started;
    let answer;
    try {
      answer = await ask(AbortSignal.timeout(TIMEOUT_MS));
    } catch (error) {
      if (number !== this.#started) return; // A newer request may yet succeed.
      this.#shown = number;
      fail(error);
      return;
    }
    if (number <= this.#shown) return;
    this.#shown = number;
    show(answer);
  }

  afterPause(action) {
    clearTimeout(this.#timer);
    const isBusy = this.#shown < this.#started;
    this.#timer = setTimeout(action, isBusy ? BUSY_PAUSE_MS : TYPING_PAUSE_MS);
  }

  // Nothing that has been asked so far will be shown.
  forget() {
    clearTimeout(this.#timer);
    this.#shown = ++this.#started;
  }
}

// Lets the arrow keys choose among results while the focus stays in the input, as ARIA's combobox pattern has it.
class Combobox {
  #input;
  #choices = [];
  active = null;

  constructor(input) {
    this.#input = input;
    input.role = "combobox";
    input.ariaAutoComplete = "list";
    input.ariaExpanded = "false";
    input.addEventListener("keydown", (event) => this.#move(event));
  }

  offer(choices) {
    this.activate(null);
    this.#choices = [...choices];
    for (const [number, choice] of this.#choices.entries()) {
      choice.id = `choice-${number}`;
      choice.ariaSelected = "false";
    }
    this.#input.ariaExpanded = String(this.#choices.length > 0);
  }

  activate(choice) {
    if (this.active) this.active.ariaSelected = "false";
    this.active = choice;
    if (choice) {
      choice.ariaSelected = "true";
      this.#input.setAttribute("aria-activedescendant", choice.id);
    } else {
      this.#input.removeAttribute("aria-activedescendant");
    }
  }

  #move(event) {
    const isDown = event.key === "ArrowDown";
    const isUp = event.key === "ArrowUp";
    if (!(isDown || isUp) || isComposing(event) || !this.#choices.length) return;
    event.preventDefault();

    const place = this.#choices.indexOf(this.active);
    const next = isDown ? (place + 1) % this.#choices.length : Math.max(place, 0) - 1;
    this.activate(this.#choices.at(next));
    this.active.scrollIntoView({ block: "nearest" });
  }
}

// What Enter does to the chosen result. With Ctrl or Cmd, a link opens in a new tab.
function openChoice(choice, event) {
  if ((event.ctrlKey || event.metaKey) && choice?.href) {
    window.open(choice.href, "_blank", "noopener");
  } else {
    choice?.click();
  }
}

// Whether a key belongs to an input method. Safari sends the Enter that ends a composition after its end, as 229.
function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

// Ctrl-K or Cmd-K. On a keyboard with no Latin letters, it is the key in K's usual place.
function isSearchShortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || event.shiftKey) return false;
  const isLatin = /^[ -~]+$/.test(event.key);
  return isLatin ? event.key.toLowerCase() === "k" : event.code === "KeyK";
}
