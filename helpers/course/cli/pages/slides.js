const slides = document.getElementsByTagName("section"); // it grows as long slides are split
const [, back, counter, forward] = document.querySelector("body > footer").children;
const STEPS = { ArrowRight: 1, PageDown: 1, " ": 1, ArrowLeft: -1, PageUp: -1, Home: -Infinity, End: Infinity };
const SMALLEST = 0.7; // what cannot be split is scaled down to this, and below it scrolls

const clamp = (number) => Math.min(Math.max(number, 1), slides.length);
const current = () => clamp(parseInt(location.hash.slice(1)) || 1);

function fit(slide) {
  const outputs = [...slide.querySelectorAll(".output")];
  outputs.forEach((output) => (output.style.maxHeight = ""));
  const screen = Math.min(innerWidth / 1280, innerHeight / 720);
  for (let size = 1; size >= SMALLEST - 0.01; size -= 0.05) {
    slide.firstElementChild.style.zoom = size * screen;
    if (slide.scrollHeight <= slide.clientHeight) return;
  }
  // An opened trace can be any length, so it scrolls inside the room that the slide has.
  for (const output of outputs.filter((output) => output.querySelector("details[open]"))) {
    const excess = (slide.scrollHeight - slide.clientHeight) / slide.firstElementChild.style.zoom;
    if (excess > 0) output.style.maxHeight = `${Math.max(output.offsetHeight - excess - 2, 120)}px`;
  }
}

function show() {
  [...slides].forEach((slide, index) => slide.classList.toggle("current", index + 1 === current()));
  counter.value = `${current()} / ${slides.length}`;
  const slide = slides[current() - 1];
  withAnswersShown(slide, () => fit(slide));
}

function move(step) {
  location.replace(`#${clamp(current() + step)}`);
  show();
}

addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === " " && event.target.closest("summary, button")) return;
  if (event.key in STEPS) move(STEPS[event.key]);
  else if (event.key === "ArrowDown") slides[current() - 1].scrollBy(0, 120);
  else if (event.key === "ArrowUp") slides[current() - 1].scrollBy(0, -120);
  else return;
  event.preventDefault();
});
// After a click, the button or question gives up the focus. Space would otherwise press it again.
addEventListener("click", (event) => event.detail && event.target.closest("summary, button")?.blur());
addEventListener("toggle", (event) => event.target.closest(".current .output") && show(), true);
back.onclick = () => move(-1);
forward.onclick = () => move(1);
addEventListener("load", paginate); // by then the pictures have their sizes
for (const change of ["load", "hashchange", "resize"]) addEventListener(change, show);
