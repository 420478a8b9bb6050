// The gallery's records, and what every view derives from them. A prediction is [label, score, ...box corners].
const gallery = records[0], {classes} = gallery;
const hasBoxes = gallery.kind === "boxes", isSearch = gallery.kind === "search", isCorrectable = !hasBoxes && !isSearch;
const skipped = records.flatMap((record) => record.skipped ?? []);
const images = records.filter(Array.isArray).map(([file, thumbnail, width, height, accepted, details], index) => {
  const {rejected = [], uncertainty = 0, key = file, label = "", copy, path, region} = details ?? {};
  // `tags` are the predictions as corrected. corrections.js maintains them, and `isReviewed`.
  const tags = hasBoxes ? [...accepted, ...rejected] : accepted;
  return {index, file, thumbnail, width, height, accepted, rejected, uncertainty, key, label, copy, path, region, tags};
});

const getById = (id) => document.getElementById(id);
const isHttpUrl = (text) => /^https?:\/\//i.test(text);
const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");
const getLabels = (predictions) => predictions.map(([label]) => label);
const findPrediction = (image, label) => [...image.accepted, ...image.rejected].find(([other]) => other === label);

/** Identifies the image wherever a CSV file is saved. */
const getAbsoluteName = ({file, path, copy}) =>
    path ?? (copy || file.startsWith("/") ? file : `${gallery.directory.replace(/\/$/, "")}/${file}`);
const getOriginalUrl = ({file, copy = file}) =>
    (copy.startsWith("/") ? `file://${encodePath(copy)}` : encodePath(`${gallery.base}/${copy}`));
const getThumbnailUrl = ({thumbnail}) =>
    thumbnail && (thumbnail.startsWith("data:") ? thumbnail : encodePath(`${gallery.thumbnails}/${thumbnail}`));

function createButton(attributes, onclick, ...children) {
  const button = createElement("button", attributes, children);
  button.onclick = (event) => {
    event.stopPropagation();
    onclick(event);
  };
  return button;
}

function renderThumbnail(image, predictions) {
  const toBox = ([label, score, ...corners]) => ({
    corners,
    color: `hsl(${(48 + 137.5 * label) % 360} 100% 62%)`,
    text: `${classes[label]} ${formatPercent(score)}`
  });
  return renderImageWithBoxes(getThumbnailUrl(image), image.label || image.file, image.width, image.height,
                              hasBoxes ? predictions.map(toBox) : []);
}

/** Shows a message in the page and in the viewer, until the next one. */
function showMessage(text, isError = false) {
  for (const node of document.querySelectorAll("#message, #viewer-message")) {
    node.textContent = text;
    node.classList.toggle("error", isError);
  }
}
