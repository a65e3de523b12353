ask.onclick = function answer() {
  throw new Error("No answer");
};
