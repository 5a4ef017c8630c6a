// Values kept in the browser, each under its own key and read afresh, so that no tab overwrites another's.

// If a page uses its storage, or listens to it, before a busy Chromium has registered the page, all that it stores is
// lost on leaving, with no error. Any answer from the browser itself comes after that moment.
function whenStorageIsReady(start) {
  Promise.resolve(navigator.locks?.query()).then(start, start);
}

function openStore(name) {
  const prefix = "unshortcut/" + name + "/";
  // What the browser refused to keep, because its storage is blocked or full.
  const unkept = new Map();
  const attempt = (use, otherwise) => {
    try {
      return use(localStorage);
    } catch {
      return otherwise?.();
    }
  };
  const keyOf = (path) => prefix + JSON.stringify(path);
  return {
    get: (path) => unkept.get(keyOf(path)) ?? attempt((storage) => storage.getItem(keyOf(path))) ?? undefined,
    set(path, value) {
      unkept.delete(keyOf(path));
      attempt((storage) => storage.setItem(keyOf(path), value), () => unkept.set(keyOf(path), value));
    },
    paths: () => [...new Set([...unkept.keys(), ...attempt(Object.keys, () => [])])]
      .filter((key) => key.startsWith(prefix))
      .map((key) => JSON.parse(key.slice(prefix.length))),
    keepsAll: () => unkept.size === 0,
  };
}
