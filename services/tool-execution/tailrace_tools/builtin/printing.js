// Runs a script as Node would, to its last timer, and gives what it printed.
globalThis.main = async ({ code }) => {
  const printed = [];
  const plain = (_, value) => {
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return typeof value === "bigint" || (typeof value === "number" && !isFinite(value)) ? String(value) : value;
  };
  const shown = (value) => {
    if (value instanceof Date) return value.toJSON();
    const isData = typeof value === "object" && !(value instanceof Error || value instanceof RegExp);
    return isData ? JSON.stringify(value, plain) : String(value);
  };
  const log = (...values) => {
    const fill = (mark) => (mark === "%%" ? "%" : values.length > 1 ? shown(values.splice(1, 1)[0]) : mark);
    if (typeof values[0] === "string" && values.length > 1) values[0] = values[0].replace(/%[sdifjoO%]/g, fill);
    printed.push(`${values.map(shown).join(" ")}\n`);
  };
  const writers = { log, info: log, debug: log, dir: log, table: log };

  const { setTimeout: start, clearTimeout: stop } = globalThis;
  const timers = new Set();
  const setTimeout = (callback, milliseconds, ...values) => {
    const timer = start(() => timers.delete(timer) && callback(...values), milliseconds);
    timers.add(timer);
    return timer;
  };
  Object.assign(globalThis, {
    console: new Proxy(writers, { get: (_, name) => writers[name] ?? (() => {}) }),
    process: { stdout: { write: (text) => printed.push(String(text)) > 0 } },
    setTimeout,
    setImmediate: (callback, ...values) => setTimeout(callback, 0, ...values),
    clearTimeout: (timer) => void (timers.delete(timer) && stop(timer)),
  });

  delete globalThis.main; // The script may want the name.
  await (0, eval)(code);
  do await new Promise((resolve) => start(resolve, timers.size && 5));
  while (timers.size);
  return { printed: printed.join("") };
};
