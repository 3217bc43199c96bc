// Gives a function that starts main. That gives another, which has null until main has ended, and then its JSON.
(() => {
  const { parse, stringify } = JSON;
  const ignore = () => {};
  globalThis.console = new Proxy({}, { get: () => ignore });
  globalThis.global = globalThis;
  globalThis.module = { exports: (globalThis.exports = {}) };

  const refuse = (key, what) => {
    const error = new Error(`The value of "${key}" is ${what}, which JSON cannot hold.`);
    throw Object.assign(error, { name: "InvalidOutput" });
  };

  const checked = (key, value) => {
    switch (typeof value) {
      case "string":
        return value.toWellFormed(); // Cutting text can cut an emoji in two.
      case "number":
        return Number.isFinite(value) ? value : refuse(key, value);
      case "bigint":
      case "function":
      case "symbol":
        return refuse(key, `a ${typeof value}`);
      default:
        return value instanceof Map || value instanceof Set ? refuse(key, `a ${value.constructor.name}`) : value;
    }
  };

  return (json) => {
    let outcome = () => null;
    Promise.resolve(main(parse(json))).then(
      (value) => (outcome = () => stringify(value, checked) ?? "null"),
      (error) => (outcome = () => { throw error; }),
    );
    return () => outcome();
  };
})();
