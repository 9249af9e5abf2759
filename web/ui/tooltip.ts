const tooltip = document.body.appendChild(document.createElement("div"));
tooltip.className = "tooltip";
tooltip.hidden = true;

export function hideTooltip(): void {
  tooltip.hidden = true;
}

/** Shows lines of text beside the pointer; the first is the title. No lines hide it. */
export function showTooltip({ clientX, clientY }: MouseEvent, lines: string[]): void {
  tooltip.hidden = !lines.length;
  tooltip.replaceChildren(
    ...lines.map((line) => Object.assign(document.createElement("div"), { textContent: line })),
  );
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = clientY + 20 + offsetHeight < innerHeight;
  const x = Math.max(Math.min(clientX + 12, innerWidth - offsetWidth - 8), 0);
  tooltip.style.translate = `${x}px ${fitsBelow ? clientY + 18 : clientY - offsetHeight - 8}px`;
}

for (const type of ["pointerdown", "wheel", "keydown"]) addEventListener(type, hideTooltip);
