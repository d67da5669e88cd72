// The search box: its dialog's place on the screen.

// Lays a dialog over what the visitor sees. CSS cannot, since on a phone "100%" is more than that: it goes on under
// the keyboard, is as wide as the page's widest table, and is drawn tiny on a page that was not made for phones.
class ScreenCover {
  #dialog;
  #scale;
  #screenWidth;

  constructor(dialog) {
    this.#dialog = dialog;
    visualViewport.addEventListener("resize", () => this.#follow());
    visualViewport.addEventListener("scroll", () => this.#follow());
  }

  fit() {
    const { offsetLeft, offsetTop, width, height, scale } = visualViewport;
    this.#scale = scale;
    this.#screenWidth = width * scale;

    const shrinkage = Math.min(scale, 1); // One who has zoomed in wants large letters here too.
    const length = (pixels) => `${pixels * shrinkage}px`;
    Object.assign(this.#dialog.style, {
      zoom: 1 / shrinkage,
      left: length(offsetLeft),
      top: length(offsetTop),
      width: length(width),
      height: length(height),
    });
  }

  // To follow a pinch would undo it. Turning the phone changes the scale too, but also the screen's width.
  #follow() {
    const { width, scale } = visualViewport;
    const isPinched = scale !== this.#scale && Math.abs(width * scale - this.#screenWidth) < 1;
    if (this.#dialog.open && !isPinched) this.fit();
  }
}
