// The hues differ in lightness too, so that the kinds stay apart for the colour-blind.

export interface Kind {
  label: string;
  hue: number;
  saturation: number;
  /** On a light page. */
  lightness: number;
  hatched?: boolean;
}

export const KINDS = {
  process: { label: "process or thread", hue: 215, saturation: 16, lightness: 80 },
  native: { label: "native", hue: 27, saturation: 92, lightness: 70 },
  inlined: { label: "inlined", hue: 46, saturation: 88, lightness: 76 },
  unnamed: { label: "no symbol", hue: 24, saturation: 34, lightness: 76 },
  kernel: { label: "kernel", hue: 205, saturation: 72, lightness: 70 },
  jit: { label: "JIT", hue: 152, saturation: 46, lightness: 64 },
  gpu: { label: "GPU", hue: 290, saturation: 45, lightness: 76 },
  python: { label: "Python", hue: 175, saturation: 48, lightness: 62 },
  ruby: { label: "Ruby", hue: 345, saturation: 65, lightness: 76 },
  php: { label: "PHP", hue: 245, saturation: 55, lightness: 80 },
  truncated: {
    label: "[truncated]: callers lost",
    hue: 0,
    saturation: 70,
    lightness: 82,
    hatched: true,
  },
  unsampled: {
    label: "[unsampled]: no stack",
    hue: 0,
    saturation: 0,
    lightness: 84,
    hatched: true,
  },
  thinned: {
    label: "[thinned]: too narrow to keep",
    hue: 215,
    saturation: 12,
    lightness: 90,
    hatched: true,
  },
} satisfies Record<string, Kind>;

export const ALL_KINDS: Kind[] = Object.values(KINDS);

/** `kind` is as the page's data spells it. */
export function kindOf(name: string, kind: string): Kind {
  if (name === "[truncated]") return KINDS.truncated;
  if (name === "[unsampled]") return KINDS.unsampled;
  return kind in KINDS ? KINDS[kind as keyof typeof KINDS] : KINDS.process;
}

export function isDark(): boolean {
  return document.documentElement.dataset.theme === "dark";
}

/** One of a few hues that stay apart, for ranges and commands. */
export function itemColour(index: number, dark: boolean): string {
  const hues = [212, 44, 165, 330, 255, 15, 190, 75];
  const hue = hues[index % hues.length];
  return dark
    ? `hsl(${hue} 42% ${index % 2 ? 32 : 38}%)`
    : `hsl(${hue} 76% ${index % 2 ? 68 : 74}%)`;
}

/** A name always gets the same shade of its kind. */
export function kindColour(kind: Kind, dark: boolean, name = ""): string {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  const [tint, shade] = name
    ? [(hash >>> 24) / 255 - 0.5, ((hash >>> 16) & 255) / 255 - 0.5]
    : [0, 0];
  const lightness = (dark ? 82 - kind.lightness * 0.64 : kind.lightness) + shade * (dark ? 6 : 9);
  return `hsl(${kind.hue + tint * 16} ${kind.saturation * (dark ? 0.74 : 1)}% ${lightness}%)`;
}

/** From blue at -1 through grey to red at 1. */
export function changeColour(change: number, dark: boolean): string {
  const strength = Math.min(1, Math.abs(change));
  const lightness = dark ? 23 + 20 * strength : 91 - 22 * strength;
  return `hsl(${change > 0 ? 6 : 218} ${(dark ? 70 : 90) * Math.sqrt(strength)}% ${lightness}%)`;
}
