// The onload handler of an episode's picture. It swaps the picture for the SVG inside, whose clock can be set.
const root = this.parentNode.attachShadow({ mode: "open" });
root.innerHTML = `<div><button style="min-width:5em;min-height:2em">Play</button>
<label>Steps taken <input type="range" value="0" style="vertical-align:middle"></label> <span></span></div>
${atob(this.src.split(",")[1])}`;
const [button, slider, count, svg] = ["button", "input", "span", "svg"].map((tag) => root.querySelector(tag));
const { steps, seconds } = svg.dataset;
let timer;
const pause = () => ((timer = clearInterval(timer)), (button.textContent = "Play"));
const show = (step) => {
  slider.value = count.textContent = step;
  svg.pauseAnimations();
  svg.setCurrentTime((step + 0.5) * seconds);
  if (step == steps) pause();
};
slider.max = steps;
slider.oninput = () => (pause(), show(slider.valueAsNumber));
button.onclick = () => {
  if (timer) return pause();
  if (slider.value == steps) show(0);
  button.textContent = "Pause";
  timer = setInterval(() => show(slider.valueAsNumber + 1), 1000 * seconds);
};
show(0);
