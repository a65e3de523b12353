const $ = (id) => document.getElementById(id);
const say = (words) => ($("status").textContent = words);
let lit = [];
let rings = 0;

const lanterns = [0, 1, 2, 3, 4].map((place) => {
  const lantern = document.createElement("button");
  lantern.textContent = place + 1;
  lantern.setAttribute("aria-label", `Lantern ${place + 1}`);
  lantern.onclick = () => {
    lit = lit.map((on, other) => on !== (Math.abs(other - place) <= 1));
    draw();
  };
  return $("lanterns").appendChild(lantern);
});

function draw() {
  const count = lit.filter(Boolean).length;
  lanterns.forEach((lantern, place) => lantern.setAttribute("aria-pressed", lit[place]));
  $("boat").setAttribute("transform", `translate(${count * 200} 0)`);
  say(count === 5 ? "The boat is home. Well kept!" : `${count} of 5 lit. A lantern also turns its neighbours.`);
}

$("start").onclick = $("restart").onclick = () => {
  $("start").hidden = true;
  $("lanterns").hidden = $("tools").hidden = false;
  lit = [false, false, true, false, false];
  draw();
};

$("bell").onclick = () => {
  say(`The bell rings over the water (${++rings}).`);
  console.error("Audio bank 'harbour' is not loaded"); // Planted: a console error.
};

$("stars").innerHTML = Array.from({ length: 70 }, (_, n) =>
  `<circle cx="${(n * n * 97 + n * 31) % 1280}" cy="${(n * 173) % 360}" r="${0.6 + (n % 3) * 0.4}" opacity=".6"/>`
).join("");
