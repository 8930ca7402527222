import { Maximize, Minus, Plus } from "lucide-react";
import {
  type FocusEvent,
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useRef,
} from "react";

import { IconButton } from "../ui/controls";
import { Camera } from "./camera";
import type { Box, Size } from "./layers";

const ZOOM_STEP = 1.3;
const PAN_STEP = 80;

interface Props {
  size: Size;
  /** Where to begin when not everything fits. */
  origin: Box | undefined;
  /** Brought into view when it changes. */
  target: Box | undefined;
  leavesWheelToPage?: boolean;
  children: ReactNode;
}

export function Viewport({ size, origin, target, leavesWheelToPage = false, children }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLDivElement>(null);
  const camera = useRef<Camera>(null);

  const place = useEffectEvent(() => {
    if (!camera.current?.isSteered) camera.current?.place(size, target ?? origin);
  });
  const reveal = useEffectEvent(() => target && camera.current?.reveal(target));
  useLayoutEffect(() => {
    if (!frame.current || !canvas.current) return;
    camera.current = new Camera(frame.current, canvas.current, leavesWheelToPage);
    const observer = new ResizeObserver(() => place());
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, [leavesWheelToPage]);
  useLayoutEffect(() => place(), [size.width, size.height]);
  useEffect(() => reveal(), [target?.x, target?.y]);

  const keys: Partial<Record<string, () => void>> = {
    "+": () => camera.current?.zoomBy(ZOOM_STEP),
    "=": () => camera.current?.zoomBy(ZOOM_STEP),
    "-": () => camera.current?.zoomBy(1 / ZOOM_STEP),
    "0": () => camera.current?.fit(size),
    ArrowUp: () => camera.current?.panBy(0, PAN_STEP),
    ArrowDown: () => camera.current?.panBy(0, -PAN_STEP),
    ArrowLeft: () => camera.current?.panBy(PAN_STEP, 0),
    ArrowRight: () => camera.current?.panBy(-PAN_STEP, 0),
  };

  function onKeyDown(event: KeyboardEvent): void {
    const act = keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement)
      return;
    event.preventDefault();
    act();
  }

  function followFocus({ target }: FocusEvent): void {
    const node = target.matches(":focus-visible") && target.closest<HTMLElement>(".node");
    if (node) {
      camera.current?.reveal({
        x: node.offsetLeft,
        y: node.offsetTop,
        width: node.offsetWidth,
        height: node.offsetHeight,
      });
    }
  }

  return (
    <div className="viewport" role="group" aria-label="Graph" onKeyDown={onKeyDown}>
      <div className="zoom-controls">
        <IconButton icon={Plus} label="Zoom in" onClick={keys["+"]} />
        <IconButton icon={Minus} label="Zoom out" onClick={keys["-"]} />
        <IconButton icon={Maximize} label="Fit to the window" onClick={keys["0"]} />
      </div>
      <div className="frame" ref={frame} onFocus={followFocus}>
        <div className="canvas" ref={canvas}>
          {children}
        </div>
      </div>
    </div>
  );
}
