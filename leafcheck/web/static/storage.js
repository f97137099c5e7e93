// The phone's own store. A photo's bytes lie apart from its card, so that a list reads none.

const opened = new Promise((resolve, reject) => {
  const request = indexedDB.open("leafcheck", 1);
  request.onupgradeneeded = () => ["cards", "bytes"].forEach((name) => request.result.createObjectStore(name));
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/** Resolves once the transaction is on the disk, with the result of the request that `work` gives. */
async function transact(mode, work) {
  const transaction = (await opened).transaction(["cards", "bytes"], mode, { durability: "strict" });
  const request = work(transaction.objectStore("cards"), transaction.objectStore("bytes"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

export const cards = () => transact("readonly", (all) => all.getAll());
export const bytesOf = (id) => transact("readonly", (_, bytes) => bytes.get(id));
export const remove = (id) => transact("readwrite", (all, bytes) => bytes.delete(id) && all.delete(id));

/** Bytes and not a file, since Safari can lose a file that it has stored. */
export const put = (card, buffer) =>
  transact("readwrite", (all, bytes) => {
    if (buffer) bytes.put(buffer, card.id);
    return all.put(card, card.id);
  });
