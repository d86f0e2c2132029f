const slides = [...document.querySelectorAll("body > section")];
const [, notesButton, back, counter, forward] = document.querySelector("body > nav").children;
const STEPS = { ArrowRight: 1, PageDown: 1, " ": 1, ArrowLeft: -1, PageUp: -1, Home: -Infinity, End: Infinity };
const LARGEST = 32; // font sizes, in pixels
const SMALLEST = 20; // a slide that does not fit at this size scrolls
let speakerWindow = null;

const clamp = (number) => Math.min(Math.max(number, 1), slides.length);
const current = () => clamp(parseInt(location.hash.slice(1)) || 1);
const scrolls = (part) => part.scrollHeight > part.clientHeight + 1 || part.scrollWidth > part.clientWidth + 1;
const overflows = (slide) => [slide, ...slide.querySelectorAll(".output")].some(scrolls);

// Gives a slide the largest font with which it fits, even once the answers to its questions are opened.
function fit(slide) {
  const questions = slide.querySelectorAll(":scope > details:not([open])");
  questions.forEach((question) => (question.open = true));
  for (let size = LARGEST; size >= SMALLEST; size--) {
    slide.style.setProperty("--size", size);
    if (!overflows(slide)) break;
  }
  questions.forEach((question) => (question.open = false));
}

function show() {
  const height = innerHeight * (document.body.classList.contains("with-notes") ? 0.75 : 1);
  const scale = Math.min(innerWidth / 1280, height / 720);
  const slide = slides[current() - 1];
  slides.forEach((other) => other.classList.toggle("current", other === slide));
  slide.style.transform = `translate(${(innerWidth - 1280 * scale) / 2}px, ${(height - 720 * scale) / 2}px) scale(${scale})`;
  counter.value = `${current()} / ${slides.length}`;
  if (speakerWindow && !speakerWindow.closed) showToSpeaker(slide);
}

function showToSpeaker(slide) {
  const titleOf = (some) => some?.firstElementChild.innerHTML ?? "the end";
  const notes = slide.nextElementSibling.innerHTML;
  const next = titleOf(slides[current()]);
  speakerWindow.document.body.innerHTML = `<h3>${counter.value} · ${titleOf(slide)}</h3>${notes}<hr>Next: ${next}`;
}

// The speaker's window holds the notes, and stays on the laptop while the slides are on the projector.
function openSpeakerWindow() {
  speakerWindow = open("", "notes", "width=720,height=520");
  if (!speakerWindow) return alert("The browser blocked the window for the notes. Allow pop-ups, or press N.");
  speakerWindow.document.title = "Notes";
  speakerWindow.document.body.style.cssText = "margin: 1em; font: 24px/1.45 system-ui, sans-serif";
  speakerWindow.onkeydown = onKey;
  show();
}

function toggleNotes() {
  document.body.classList.toggle("with-notes");
  show();
}

function move(step) {
  location.replace(`#${clamp(current() + step)}`);
  show();
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === " " && event.target.closest("summary, button")) return;
  if (event.key in STEPS) move(STEPS[event.key]);
  else if (event.key.toLowerCase() === "n") toggleNotes();
  else if (event.key.toLowerCase() === "s") openSpeakerWindow();
  else return;
  event.preventDefault();
}

addEventListener("keydown", onKey);
// After a click, the button or question gives up the focus. Space would otherwise press it again.
addEventListener("click", (event) => event.detail && event.target.closest("summary, button")?.blur());
notesButton.onclick = toggleNotes;
back.onclick = () => move(-1);
forward.onclick = () => move(1);
addEventListener("load", () => slides.forEach(fit)); // by then the pictures have their sizes
for (const change of ["load", "hashchange", "resize"]) addEventListener(change, show);
