// Amounts and names as text, spelled as on the command line.

type Scales = [suffix: string, size: number][];

const TIME: Scales = [
  ["ns", 1],
  ["µs", 1e3],
  ["ms", 1e6],
  ["s", 1e9],
];
const BYTES: Scales = ["B", "KiB", "MiB", "GiB", "TiB"].map((suffix, i) => [suffix, 1024 ** i]);
const UNITS = new Map<string, [Scales, number]>([
  ["nanoseconds", [TIME, 1]],
  ["microseconds", [TIME, 1e3]],
  ["milliseconds", [TIME, 1e6]],
  ["seconds", [TIME, 1e9]],
  ["bytes", [BYTES, 1]],
]);

/** By hand, since the first use of `Intl` takes a tenth of the time in which a page is drawn. */
export function count(value: number): string {
  const text = `${Number(value.toFixed(3))}`;
  return text.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** In UTC, so that all who are sent the page read the same. Empty if it is no date. */
export function date(nanoseconds: number): string {
  const text: string | null = new Date(nanoseconds / 1e6).toJSON();
  return text?.replace(/T(\d+:\d+).*/, " $1 UTC") ?? "";
}

export function amount(value: number, unit: string): string {
  const known = UNITS.get(unit);
  if (!known || value === 0) return count(value);
  const [scales, factor] = known;
  const reached = scales.filter(([, size]) => Math.abs(value * factor) >= size * 0.9995);
  const [suffix, size] = reached.pop() ?? scales[0];
  const number = (value * factor) / size;
  const decimals = Math.abs(number) < 9.995 ? 2 : Math.abs(number) < 99.95 ? 1 : 0;
  return `${number.toFixed(size === 1 && Number.isInteger(number) ? 0 : decimals)} ${suffix}`;
}

/** Four digits, or all of a whole part that has more. */
export function rounded(value: number): string {
  return Math.abs(value) >= 999.95 ? count(Math.round(value)) : `${Number(value.toPrecision(4))}`;
}

export function signedAmount(value: number, unit: string): string {
  return (value > 0 ? "+" : "") + amount(value, unit);
}

export function share(part: number, whole: number): string {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/** In whole percent, for a sentence. */
export function roughShare(part: number, whole: number): string {
  return `${Math.round(whole ? (100 * part) / whole : 0)}%`;
}

export function duration(nanoseconds: number): string {
  return amount(nanoseconds, "nanoseconds");
}

/** A time of the run, with the digits that tell it from one `precision` away. */
export function moment(time: number, precision: number): string {
  if (!time) return "0";
  const [suffix, size] = TIME.filter(([, size]) => Math.abs(time) >= size).pop() ?? TIME[0];
  const decimals = Math.ceil(Math.log10(size / Math.max(precision, 1)) - 1e-9);
  return `${(time / size).toFixed(Math.max(decimals, 0))} ${suffix}`;
}

/** Round times between two, at most about `most` of them, and the distance between them. */
export function ticks(from: number, to: number, most: number): { times: number[]; step: number } {
  const least = Math.max((to - from) / Math.max(most, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
  const first = Math.ceil(from / step);
  const length = Math.max(0, Math.floor(to / step) - first + 1);
  return { times: Array.from({ length }, (_, i) => (first + i) * step), step };
}

/** Empty where there is no change, or nothing to measure it against. */
export function growth(before: number, after: number): string {
  if (before <= 0 || after === before) return "";
  if (after >= 10 * before) return `×${Math.round(after / before)}`;
  return `${after > before ? "+" : ""}${(100 * (after / before - 1)).toFixed(1)}%`;
}

/** Text that is laid out costs time and room, even where it is not seen. */
export function clipped(text: string, most = 200): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

export function valueTitle(name: string): string {
  return clipped(printable(name), 40);
}

/** Spells out control characters, and those that would reorder the text around them. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return (code > 0xff ? "\\u" : "\\x") + code.toString(16).padStart(2, "0");
  });
}
