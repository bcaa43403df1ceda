// What the benchmarks share: their rows, and what the kernel knows of a process.
import { readdirSync, readFileSync } from "node:fs";

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
export const median = (values) => quantile(values, 0.5);

/** In seconds. */
export async function timed(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** Prints one row. The target bounds the figure itself, or with `ratio` the figure over its baseline. */
export function report(what, figure, { baseline, unit = "", most, least, ratio = false } = {}) {
  const short = (value) => Number(value.toPrecision(3));
  const judged = ratio ? figure / baseline : figure;
  const bound = most ?? least;
  const verdict = (most === undefined ? judged >= least : judged <= most) ? "met" : "MISSED";
  console.log([
    `${what}: ${short(figure)} ${unit}`.trim(),
    ...baseline === undefined ? [] : [`baseline ${short(baseline)}`, `ratio ${short(figure / baseline)}`],
    ...bound === undefined ? [] : [`target ${bound}${ratio ? " times" : ""} ${verdict}`],
  ].join("; "));
}

/** In MiB: VmRSS, VmHWM or RssAnon. */
export const memoryOf = (pid, field = "VmRSS") =>
  new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;

/** In seconds, over its threads. */
export const cpuOf = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) => sum + parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8")) / 1e9,
    0,
  );

/** The processes that have the text in their command line, or in another of their files. */
const processesWith = (text, file = "cmdline") =>
  readdirSync("/proc").filter(Number).filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "utf8").includes(text);
    } catch {
      return false;
    }
  });

/** The same among Deno's, which leaves out a container's init. */
export const denosWith = (text, file) =>
  processesWith(text, file).filter((pid) => processesWith("deno", "comm").includes(pid));

/** In seconds, over the processes with one of the names. The kernel keeps 15 characters of a name. */
export const cpuOfPrograms = (...names) =>
  names.flatMap((name) => processesWith(name.slice(0, 15), "comm")).reduce((sum, pid) => sum + cpuOf(pid), 0);
