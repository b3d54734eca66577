// Numbers and times as the page writes them. Times are in the browser's zone.

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const points = (score, digits = 1) => score.toFixed(digits).replace("-", "−");

export function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  return share > 0 && share < 0.1 ? "under 0.1%" : `${Number(share.toFixed(1))}%`;
}

export function duration(seconds) {
  if (seconds == null) return "–";
  const [value, unit] = seconds < 1 ? [seconds * 1000, "ms"] : [seconds, "s"];
  return `${Number(value.toPrecision(2))} ${unit}`;
}

export function size(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

function timeFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (seconds) => format.format(seconds * 1000);
}

export const minute = timeFormat({ timeStyle: "short" });
export const second = timeFormat({ timeStyle: "medium" });
export const weekday = timeFormat({ weekday: "short" });
export const fullTime = timeFormat({ dateStyle: "medium", timeStyle: "long" });
const day = timeFormat({ day: "numeric", month: "short" });

export const moment = (seconds) =>
  day(seconds) === day(Date.now() / 1000) ? second(seconds) : `${day(seconds)} ${minute(seconds)}`;

export function ago(then, now) {
  const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find((each) => now - then >= each[1]) ?? [];
  return unit ? `${counted(Math.floor((now - then) / length), unit)} ago` : "just now";
}
