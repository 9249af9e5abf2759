// A summary of a heap, as src/export/heap_json.c writes it, and its types beside a baseline's.

export interface HeapPath {
  count: number;
  bytes: number;
  path: string[];
  growth_count?: number;
}

export interface HeapType {
  name: string;
  count: number;
  bytes: number;
  live_count?: number;
  live_bytes?: number;
  retained_bytes?: number;
  growth_count?: number;
  growth_bytes?: number;
  roots?: HeapPath[];
}

export interface Heap {
  pid: number;
  memory: {
    managed_bytes: number;
    objects: number;
    free_bytes: number;
    rss_bytes?: number;
    native_bytes?: number;
    live_bytes?: number;
    growth_ns?: number;
    managed_growth_bytes?: number;
    native_growth_bytes?: number;
  };
  types: HeapType[];
}

/** Without roots, dead objects count too. */
export const sizeOf = (type: HeapType): number => type.live_bytes ?? type.bytes;

/** With several processes, only the same one can be compared. */
export function baselineOf(heap: Heap, heaps: Heap[], baselines: Heap[]): Heap | undefined {
  if (heaps.length === 1 && baselines.length === 1) return baselines[0];
  return baselines.find(({ pid }) => pid === heap.pid);
}

/** The types of both, with their growth since the baseline. Live objects count if both tell them. */
export function compared(heap: Heap, baseline: Heap): HeapType[] {
  const isLive = [heap, baseline].every(({ memory }) => memory.live_bytes !== undefined);
  const bytes = (type?: HeapType): number => (isLive ? type?.live_bytes : type?.bytes) ?? 0;
  const count = (type?: HeapType): number => (isLive ? type?.live_count : type?.count) ?? 0;
  const before = new Map(baseline.types.map((type) => [type.name, type]));
  const names = new Set(heap.types.map(({ name }) => name));
  const gone = baseline.types.filter(({ name }) => !names.has(name));
  return [...heap.types, ...gone.map(({ name }) => ({ name, count: 0, bytes: 0 }))].map((type) => ({
    ...type,
    growth_bytes: bytes(type) - bytes(before.get(type.name)),
    growth_count: count(type) - count(before.get(type.name)),
  }));
}
