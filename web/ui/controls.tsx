import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Method } from "../model/data.ts";
import { rankOf } from "../model/profile.ts";
import { STATES } from "../model/states.ts";
import { splitName } from "./format.ts";

/** By rank; each is also a colour of the palette. */
export const CODE_KINDS = ["native", "framework", "library", "application"] as const;

export function Swatch({ colour }: { colour: string }): VNode {
  return <i class={`swatch ${colour}`} style={{ background: `var(--${colour})` }} />;
}

export function StateSwatch({ state }: { state: number }): VNode {
  return <Swatch colour={STATES[state].id} />;
}

/** Where room is short, the namespace gives way first. */
export function MethodName({ method }: { method: Method }): VNode {
  const [namespace, rest] = splitName(method);
  return (
    <span class={`name ${CODE_KINDS[rankOf(method)]}`} title={`${method.name}\n${method.module}`}>
      <span>{namespace}</span>
      <span>{rest}</span>
    </span>
  );
}

interface ChoiceProps<Value> {
  label: string;
  /** Each value with its caption and its explanation. */
  options: [Value, string, string][];
  value: Value;
  choose: (value: Value) => void;
}

export function Choice<Value>({ label, options, value, choose }: ChoiceProps<Value>): VNode {
  return (
    <div class="choice" role="group" aria-label={label}>
      {options.map(([option, caption, meaning]) => (
        <button aria-pressed={option === value} title={meaning} onClick={() => choose(option)}>
          {caption}
        </button>
      ))}
    </div>
  );
}

export function CopyButton(props: { text: () => string; children: ComponentChildren }): VNode {
  const [outcome, setOutcome] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(""), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);
  // Unlike navigator.clipboard, this also works for a report that is served over plain HTTP.
  const copy = (): void => {
    const fill = (event: ClipboardEvent): void => {
      event.clipboardData?.setData("text/plain", props.text());
      event.preventDefault();
    };
    addEventListener("copy", fill);
    setOutcome(document.execCommand("copy") ? "Copied" : "The browser refused");
    removeEventListener("copy", fill);
  };
  return (
    <button class="link" onClick={copy}>
      {outcome || props.children}
    </button>
  );
}

/** A handler for keydown that runs the action named for the key, if there is one. */
export function onKeys(actions: Record<string, () => void>): (event: KeyboardEvent) => void {
  return (event) => {
    const typing = (event.target as Element).matches("input[type=search], select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  };
}
