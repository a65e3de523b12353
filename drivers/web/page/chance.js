// The game's randomness, from the seed: a counter, put through MurmurHash3's last step.
if (seed !== null) {
  let count = seed;
  const next = () => {
    let bits = (count = (count + 0x9e3779b9) | 0);
    bits = imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
  after(Crypto.prototype, "getRandomValues", (_, [array]) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    for (let i = 0; i < bytes.length; i++) bytes[i] = next();
  });
  const digit = (mark) => (mark === "x" ? next() % 16 : 8 + (next() % 4)).toString(16);
  if (crypto.randomUUID)
    Crypto.prototype.randomUUID = () => "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, digit);
}
