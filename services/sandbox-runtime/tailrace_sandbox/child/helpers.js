// The small parts of Node that snippets use. Gives a function that runs the next timer, and says if there was one.
(() => {
  const host = (...request) => {
    const { value, error } = JSON.parse(__host(JSON.stringify(request)));
    if (error) throw new TypeError(error);
    return value;
  };
  const bytesOf = (data) =>
    ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);
  const codecOf = (name) => ({ binary: "latin1", ucs2: "utf-16le", utf16le: "utf-16le" })[name] ?? name;

  const encode = (text, encoding) => {
    if (encoding === "hex") return Uint8Array.fromHex(text);
    if (!encoding.startsWith("base64")) return Uint8Array.fromHex(host("encode", text.toWellFormed(), codecOf(encoding)));
    return Uint8Array.fromBase64(text.replaceAll("-", "+").replaceAll("_", "/").replace(/[^A-Za-z0-9+/]/g, ""));
  };

  class Buffer extends Uint8Array {
    static from(data, encoding = "utf8") {
      return new Buffer(typeof data === "string" ? encode(data, encoding) : data?.type === "Buffer" ? data.data : data);
    }
    static alloc = (size, fill = 0) => new Buffer(size).fill(fill);
    static isBuffer = (value) => value instanceof Buffer;
    static byteLength = (data, encoding) => Buffer.from(data, encoding).length;
    static concat = (parts) => Buffer.from(parts.map((part) => part.toHex()).join(""), "hex");
    toString(encoding = "utf8", start = 0, end = this.length) {
      const bytes = this.subarray(start, end);
      if (encoding === "hex") return bytes.toHex();
      if (encoding === "base64") return bytes.toBase64();
      if (encoding === "base64url") return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
      return host("decode", bytes.toHex(), codecOf(encoding));
    }
    toJSON() {
      return { type: "Buffer", data: [...this] };
    }
  }

  class TextEncoder {
    encode = (text = "") => encode(String(text), "utf8");
  }

  class TextDecoder {
    constructor(encoding = "utf-8") {
      this.encoding = encoding;
    }
    decode = (data = []) => host("decode", bytesOf(data).toHex(), this.encoding).replace(/^\ufeff/, "");
  }

  class URLSearchParams {
    #pairs;
    #changed;
    constructor(from = "", changed = () => {}) {
      if (typeof from === "string") from = host("parseQuery", from.replace(/^\?/, ""));
      this.#pairs = Array.from(from[Symbol.iterator] ? from : Object.entries(from), (pair) => pair.map(String));
      this.#changed = changed;
    }
    get size() { return this.#pairs.length; }
    getAll(name) { return this.#pairs.filter(([key]) => key === name).map(([, value]) => value); }
    get(name) { return this.getAll(name)[0] ?? null; }
    has(name) { return this.get(name) !== null; }
    append(name, value) { this.#pairs.push([String(name), String(value)]); this.#changed(); }
    delete(name) { this.#pairs = this.#pairs.filter(([key]) => key !== name); this.#changed(); }
    set(name, value) {
      const first = this.#pairs.findIndex(([key]) => key === name);
      this.delete(name);
      this.#pairs.splice(first < 0 ? this.size : first, 0, [String(name), String(value)]);
    }
    sort() { this.#pairs.sort(([a], [b]) => (a > b) - (a < b)); this.#changed(); }
    entries() { return this.#pairs.values(); }
    keys() { return this.entries().map(([key]) => key); }
    values() { return this.entries().map(([, value]) => value); }
    forEach(visit) { this.#pairs.forEach(([key, value]) => visit(value, key, this)); }
    [Symbol.iterator]() { return this.entries(); }
    toString() { return host("formatQuery", this.#pairs); }
  }

  const prefixed = (mark, text) => (text && !text.startsWith(mark) ? mark + text : text);
  const escaped = (text) => text.replace(/[^!-~]+|["<>]/g, encodeURIComponent);

  class URL {
    #query; // As written, until searchParams changes it.
    constructor(url, base = "") {
      const [scheme, username, password, name, port, path, query, hash] = host("splitUrl", String(url), String(base));
      this.protocol = `${scheme}:`;
      this.username = username ?? "";
      this.password = password ?? "";
      this.hostname = name?.includes(":") ? `[${name}]` : (name ?? "");
      this.port = port === null || port === { http: 80, https: 443 }[scheme] ? "" : String(port);
      this.pathname = escaped(path) || (name ? "/" : "");
      this.search = query;
      this.hash = prefixed("#", escaped(hash));
    }
    get search() { return prefixed("?", this.#query ?? String(this.searchParams)); }
    set search(query) {
      this.#query = escaped(String(query));
      this.searchParams = new URLSearchParams(this.#query, () => (this.#query = null));
    }
    get host() { return this.hostname + prefixed(":", String(this.port)); }
    get origin() { return `${this.protocol}//${this.host}`; }
    get href() {
      const user = this.username && `${this.username}${prefixed(":", this.password)}@`;
      const authority = this.hostname && `//${user}${this.host}`;
      return this.protocol + authority + this.pathname + this.search + prefixed("#", this.hash);
    }
    toString() { return this.href; }
    toJSON() { return this.href; }
  }

  const digester = (...request) => {
    const parts = [];
    return {
      update(data, encoding) {
        parts.push(Buffer.from(data, encoding).toHex());
        return this;
      },
      digest(encoding) {
        const digest = Buffer.from(host(...request, parts.join("")), "hex");
        return encoding ? digest.toString(encoding) : digest;
      },
    };
  };

  const crypto = {
    createHash: (name) => digester("hash", name),
    createHmac: (name, key) => digester("hmac", name, Buffer.from(key).toHex()),
    randomBytes: (count) => Buffer.from(host("random", count), "hex"),
    randomUUID: () => host("uuid"),
    getRandomValues: (array) => (bytesOf(array).set(crypto.randomBytes(array.byteLength)), array),
  };

  const structuredClone = (value, copies = new Map()) => {
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) return new value.constructor(value);
    const clone = (member) => structuredClone(member, copies);
    const copy = new ([Array, Map, Set].find((kind) => value instanceof kind) ?? Object)();
    copies.set(value, copy);
    if (copy instanceof Map) value.forEach((member, key) => copy.set(clone(key), clone(member)));
    else if (copy instanceof Set) value.forEach((member) => copy.add(clone(member)));
    else for (const key of Object.keys(value)) copy[key] = clone(value[key]);
    return copy;
  };

  const timers = new Set();
  const setTimeout = (callback, milliseconds, ...values) => {
    const timer = { due: Date.now() + (Number(milliseconds) || 0), run: () => callback(...values) };
    timers.add(timer);
    return timer;
  };

  const modules = { buffer: { Buffer }, crypto, url: { URL, URLSearchParams }, util: { TextEncoder, TextDecoder } };
  const require = (name) => {
    const found = modules[name.replace(/^node:/, "")];
    if (!found) throw new Error(`There is no module ${name}. There are: ${Object.keys(modules).join(", ")}.`);
    return found;
  };

  Object.assign(globalThis, {
    Buffer, TextEncoder, TextDecoder, URL, URLSearchParams, crypto, require, setTimeout,
    structuredClone: (value) => structuredClone(value),
    setImmediate: (callback, ...values) => setTimeout(callback, 0, ...values),
    clearTimeout: (timer) => void timers.delete(timer),
  });

  return () => {
    if (!timers.size) return false;
    const next = [...timers].reduce((first, timer) => (timer.due < first.due ? timer : first));
    timers.delete(next);
    host("sleep", Math.max(0, next.due - Date.now()) / 1000);
    next.run();
    return true;
  };
})();
