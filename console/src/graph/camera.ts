import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";

import type { Box, Size } from "./layers";

const MARGIN = 28;
const SCALE_MIN = 0.02;
/** Below this, names are hard to read. */
const LEGIBLE_SCALE = 0.62;
const CLOSE_UP_SCALE = 0.85;

/** Moves `canvas` inside `frame`. Dragging and the wheel pan; pinching, or the wheel with Ctrl, zooms. */
export class Camera {
  /** Whether the user has moved it since it was last placed. */
  isSteered = false;
  private readonly view;
  private readonly behavior;

  constructor(
    private readonly frame: HTMLElement,
    canvas: HTMLElement,
    leavesWheelToPage: boolean,
  ) {
    this.view = select(frame);
    this.behavior = zoom<HTMLElement, unknown>()
      .scaleExtent([SCALE_MIN, 2])
      .clickDistance(4)
      .wheelDelta((event: WheelEvent) => -Math.max(-30, Math.min(30, event.deltaY)) / 100)
      .filter((event: MouseEvent) =>
        event.type === "wheel"
          ? event.ctrlKey || event.metaKey
          : !event.button && !(event.target instanceof HTMLInputElement),
      )
      .on("zoom", ({ transform: { x, y, k }, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        if (sourceEvent) this.isSteered = true;
        canvas.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${k})`;
      });
    this.view.call(this.behavior).on("dblclick.zoom", null);
    const onWheel = (event: WheelEvent) => {
      if (event.ctrlKey || event.metaKey || leavesWheelToPage) return;
      event.preventDefault();
      this.panBy(-event.deltaX, -event.deltaY);
    };
    this.view.on("wheel.pan", onWheel, { passive: false });
  }

  panBy(x: number, y: number): void {
    const { k } = zoomTransform(this.frame);
    this.isSteered = true;
    this.behavior.translateBy(this.view, x / k, y / k);
  }

  zoomBy(factor: number): void {
    this.isSteered = true;
    this.behavior.scaleBy(this.view, factor);
  }

  fit(size: Size): void {
    const k = this.scaleToFit(size);
    const { clientWidth, clientHeight } = this.frame;
    this.moveTo((clientWidth - size.width * k) / 2, (clientHeight - size.height * k) / 2, k);
  }

  /** Shows everything if that can be read, and otherwise what is around `focus`. */
  place(size: Size, focus: Box | undefined): void {
    this.isSteered = false;
    if (!focus || this.scaleToFit(size) >= LEGIBLE_SCALE) {
      this.fit(size);
      return;
    }
    const { clientWidth, clientHeight } = this.frame;
    const k = Math.max(LEGIBLE_SCALE, Math.min(CLOSE_UP_SCALE, (clientWidth - 2 * MARGIN) / size.width));
    const offset = (room: number, length: number, centre: number) =>
      length * k <= room - MARGIN
        ? (room - length * k) / 2
        : Math.min(MARGIN, Math.max(room - MARGIN - length * k, room / 2 - centre * k));
    const x = offset(clientWidth, size.width, focus.x + focus.width / 2);
    this.moveTo(x, offset(clientHeight, size.height, focus.y + focus.height / 2), k);
  }

  /** Pans to a box of the canvas, unless it is in view. */
  reveal(box: Box): void {
    const { x, y, k } = zoomTransform(this.frame);
    const offset = (current: number, room: number, start: number, length: number) =>
      current + start * k >= 0 && current + (start + length) * k <= room
        ? current
        : Math.max(MARGIN, (room - length * k) / 2) - start * k;
    const { clientWidth, clientHeight } = this.frame;
    this.moveTo(offset(x, clientWidth, box.x, box.width), offset(y, clientHeight, box.y, box.height), k);
  }

  private scaleToFit({ width, height }: Size): number {
    const { clientWidth, clientHeight } = this.frame;
    return Math.max(
      SCALE_MIN,
      Math.min(1, (clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height),
    );
  }

  private moveTo(x: number, y: number, k: number): void {
    this.behavior.transform(this.view, zoomIdentity.translate(x, y).scale(k));
  }
}
