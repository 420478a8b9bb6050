// Helpers shared by all pages. File and class names are only inserted as text nodes or attribute values, never as HTML.
"use strict";

const records = document.getElementById("records").textContent.trim().split("\n").map((line) => JSON.parse(line));

function populateNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity))
    if (child || child === 0) node.append(child);
  return node;
}
const createElement = (tag, attributes = {}, ...children) =>
    populateNode(document.createElement(tag), attributes, children);

const formatPercent = (fraction, digits = 0) => (fraction === null ? "none" : `${(100 * fraction).toFixed(digits)}%`);
const formatInteger = (number) => number.toLocaleString("en");
const formatCount = (count, singular, plural = singular + "s") =>
    `${formatInteger(count)} ${count === 1 ? singular : plural}`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function setTitle(title, details) {
  document.title = `${title} · Impasto`;
  document.querySelector("h1").textContent = title;
  document.getElementById("subtitle").textContent = details.filter(Boolean).join(" · ");
}

/** Returns the last `count` components of a path or URL, without the parameters of a IIIF image request. */
const shortenName = (path, count) =>
    path.replace(/\/full\/(max|full)\/0\/(default|native)\.jpg$/, "").split("/").slice(-count).join("/");

/** Shows `label` or else the end of `path`, which identifies the file, with `path` as a tooltip. */
const renderFileName = (path, label = "") =>
    createElement("div", {class: "file", title: path}, label || shortenName(path, 2));

const renderImage = (source, alt) =>
    createElement("div", {class: "image-container"}, source ? createElement("img", {src: source, alt}) : "no image");

/** Each box is {corners, color, text, dashed}, with corners in pixels of a `width` x `height` image. */
function renderImageWithBoxes(source, alt, width, height, boxes) {
  const toPercent = (position, size) => Math.min(Math.max(100 * position / size, 0), 100);
  const renderBox = ({corners: [left, top, right, bottom], color, text, dashed}) => {
    const inset = [
      toPercent(top, height), 100 - toPercent(right, width), 100 - toPercent(bottom, height), toPercent(left, width)
    ];
    return createElement(
        "div", {class: dashed ? "box dashed" : "box", style: `inset:${inset.join("% ")}%;--color:${color}`},
        text && createElement("span", {}, text));
  };
  return createElement(
      "div", {class: "image-container"},
      createElement(
          "div", {class: "image", style: `--aspect:${width / height}`},
          source && createElement("img", {src: source, alt}), boxes.map(renderBox)));
}
