import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Draws in CSS pixels. */
export type Draw = (pen: CanvasRenderingContext2D, width: number, height: number) => void;

/** Fills its parent, and is drawn afresh whenever it is rendered. */
export function Canvas({ draw }: { draw: Draw }): VNode {
  const ref = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const canvas = ref.current;
    const pen = canvas?.getContext("2d");
    if (!canvas?.clientWidth || !pen) return;
    const { clientWidth: width, clientHeight: height } = canvas;
    const size = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (canvas.width !== size.width || canvas.height !== size.height) {
      Object.assign(canvas, size);
      pen.font = "11px system-ui, sans-serif";
      pen.textBaseline = "middle";
    }
    pen.save();
    pen.clearRect(0, 0, size.width, size.height);
    pen.scale(size.width / width, size.height / height);
    draw(pen, width, height);
    pen.restore();
  });
  return <canvas ref={ref} width={0} />;
}

/** Writes the first of `texts` that fits in `room`, or else as much of the last as does. */
export function drawLabel(
  pen: CanvasRenderingContext2D,
  texts: string[],
  x: number,
  y: number,
  room: number,
): void {
  const fits = (text: string): boolean => pen.measureText(text).width <= room;
  let text = texts.find(fits);
  if (text === undefined) {
    const last = texts[texts.length - 1];
    let length = Math.floor((last.length * room) / pen.measureText(last).width);
    while (length > 2 && !fits(`${last.slice(0, length)}…`)) length--;
    text = length > 2 ? `${last.slice(0, length)}…` : "";
  }
  pen.fillText(text, x, y);
}

/** How far across its current target an event happened, from 0 to 1. */
export function shareAcross(event: MouseEvent, element = event.currentTarget as Element): number {
  const { left, width } = element.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - left) / width, 0), 1);
}
