// A window on a picture, which can be scrolled, dragged and zoomed.

import { h } from "../dom.js";
import { iconButton } from "../parts.js";

/** @typedef {{ scale?: number, left?: number, top?: number }} Camera It outlives a picture that is drawn again. */

/** A picture is not shrunk beyond this unless someone asks, since its text could not be read. */
const LEGIBLE_SCALE = 0.7;
const ZOOM_STEP = 1.25;

/**
 * @param {SVGSVGElement} picture
 * @param {{ width: number, height: number }} size
 * @param {Camera} camera
 */
export function viewport(picture, size, camera) {
  const frame = h("div", { class: "viewport" }, picture);
  const fitting = () => Math.min(1, frame.offsetWidth / size.width, frame.offsetHeight / size.height);

  /** @param {number} scale The middle of the window stays where it is. */
  function zoom(scale) {
    const middleX = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
    const middleY = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    camera.scale = Math.min(Math.max(scale, 0.05), 2.5);
    picture.setAttribute("width", String(Math.floor(size.width * camera.scale)));
    picture.setAttribute("height", String(Math.floor(size.height * camera.scale)));
    frame.scrollTo(
      middleX * frame.scrollWidth - frame.clientWidth / 2,
      middleY * frame.scrollHeight - frame.clientHeight / 2,
    );
  }
  /** @param {number} factor */
  const zoomBy = (factor) => zoom((camera.scale ?? 1) * factor);

  // The window has no size until it is on the page.
  const shown = new ResizeObserver(() => {
    shown.disconnect();
    const { scale, left = 0, top = 0 } = camera;
    zoom(scale ?? Math.max(fitting(), LEGIBLE_SCALE));
    if (scale) frame.scrollTo(left, top);
    else picture.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "center", inline: "center" });
  });
  shown.observe(frame);

  frame.addEventListener("scroll", () => Object.assign(camera, { left: frame.scrollLeft, top: frame.scrollTop }));
  frame.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) frame.scrollBy(-event.movementX, -event.movementY);
  });
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(ZOOM_STEP ** (-event.deltaY / 100));
  });
  const controls = h(
    "div",
    { class: "zoom" },
    iconButton("plus", "Zoom in", () => zoomBy(ZOOM_STEP)),
    iconButton("minus", "Zoom out", () => zoomBy(1 / ZOOM_STEP)),
    iconButton("fit", "Fit", () => zoom(fitting())),
  );
  return [frame, controls];
}
