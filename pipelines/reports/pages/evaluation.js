const renderHeading =
    (title, description) => [createElement("h3", {}, title), description && createElement("p", {}, description)];

const renderMetrics = (pairs) => createElement(
    "div", {class: "metrics"},
    pairs.map(([value, label]) => createElement("div", {class: "card"}, createElement("strong", {}, value), label)));

/** Each row is [name, filled fraction of the bar, text]. */
const renderBars = (rows) => createElement(
    "div", {class: "bars"},
    rows.map(
        ([name, fraction, text]) =>
            [createElement("span", {}, name), createElement("span", {class: "bar", style: `--fraction:${fraction}`}),
             createElement("span", {}, text)]));

/**
 * Returns, per class, its image count, its correct predictions, and the errors where it is the true or predicted
 * class.
 */
function computeClassStats({classes, cells}) {
  const classStats = classes.map((name, label) => ({name, label, imageCount: 0, correctCount: 0, errorCount: 0}));
  for (const [actual, predicted, count] of cells) {
    classStats[actual].imageCount += count;
    if (actual === predicted)
      classStats[actual].correctCount = count;
    else
      for (const label of [actual, predicted]) classStats[label].errorCount += count;
  }
  return classStats;
}

function renderConfusionMatrix({cells}, classStats) {
  const maxClassCount = 24;
  const present = classStats.filter((stats) => stats.imageCount + stats.errorCount > 0);
  const shown = present.slice()
                    .sort((a, b) => b.errorCount - a.errorCount)
                    .slice(0, maxClassCount)
                    .sort((a, b) => a.label - b.label);
  const counts = new Map(cells.map(([actual, predicted, count]) => [`${actual} ${predicted}`, count]));
  const renderHeader = (stats) => createElement("th", {title: stats.name}, createElement("span", {}, stats.name));
  const renderCell = (actual, predicted) => {
    const count = counts.get(`${actual.label} ${predicted.label}`) ?? 0, fraction = count / actual.imageCount;
    return createElement(
        "td", {
          class: `${actual === predicted ? "correct" : ""} ${fraction > 0.6 ? "high-value" : ""}`,
          style: `--fraction:${fraction}`,
          title: `${actual.name}, predicted as ${predicted.name}: ${count} (${formatPercent(fraction)})`,
        },
        count || "");
  };
  const fitsHorizontally = shown.length <= 8 && shown.every((stats) => stats.name.length <= 8);
  return [
    renderHeading(
        "Confusion matrix",
        "Rows are true classes, and columns are predicted classes." +
            (present.length > maxClassCount ? ` These are the ${maxClassCount} classes with the most errors.` : "")),
    createElement(
        "div", {class: "scrollable"},
        createElement(
            "table", {class: "matrix", style: `--cell:${shown.length <= 8 ? 62 : 36}px`},
            createElement(
                "thead", {class: fitsHorizontally ? "" : "rotated"},
                createElement("tr", {}, createElement("th"), shown.map(renderHeader))),
            createElement(
                "tbody", {},
                shown.filter((actual) => actual.imageCount > 0)
                    .map(
                        (actual) => createElement(
                            "tr", {}, renderHeader(actual),
                            shown.map((predicted) => renderCell(actual, predicted))))))),
  ];
}

/** `classes` has one record per class, and null for a metric whose denominator is 0. */
function renderTagMetrics({tags, classes: names}) {
  const renderMetricCell = (value) => createElement(
      "td", {}, createElement("div", {class: "bar", style: `--fraction:${value ?? 0}`}),
      value === null ? "–" : formatPercent(value, 1));
  const renderRow = ({label, labeled, tagged, precision, recall, ap}) => createElement(
      "tr", {}, createElement("th", {}, names[label]),
      [labeled, tagged].map((count) => createElement("td", {}, formatInteger(count))),
      [precision, recall, ap].map(renderMetricCell));
  const headers = ["Class", "Labeled", "Tagged", "Precision", "Recall", "AP"];
  return [
    renderHeading(
        "Tags",
        "Precision is the fraction of the tags that are correct, and recall is the fraction of the labels that are " +
            "found, for the tags that predict writes. Average precision (AP) does not depend on the threshold."),
    renderMetrics([
      [formatPercent(tags.precision, 1), "precision"], [formatPercent(tags.recall, 1), "recall"],
      [formatPercent(tags.meanAp, 1), `mean AP, on ${formatCount(tags.pictures, "image")}`]
    ]),
    createElement(
        "div", {class: "scrollable tag-table"},
        createElement(
            "table", {}, createElement("tr", {}, headers.map((header) => createElement("th", {}, header))),
            tags.classes.toSorted((a, b) => (a.ap ?? 2) - (b.ap ?? 2)).map(renderRow)))
  ];
}

/** A forced choice among the classes says little if images have several or none, so the tags then come first. */
function renderClassificationMetrics(record) {
  if (!record.tags) return renderForcedChoiceMetrics(record);
  if (record.hasSingleLabels) return [renderForcedChoiceMetrics(record), renderTagMetrics(record)];
  return [
    renderTagMetrics(record),
    record.pictures > 0 && record.classes.length > 1 &&
        [
          renderHeading("The best class", "On the images that have a label. Any of an image's labels is correct."),
          renderForcedChoiceMetrics(record)
        ]
  ];
}

function renderForcedChoiceMetrics(record) {
  const {classes, cells, mistakes: errors} = record, classStats = computeClassStats(record);
  const recalls = classStats.filter((stats) => stats.imageCount > 0)
                      .sort((a, b) => a.correctCount / a.imageCount - b.correctCount / b.imageCount);
  const topConfusions =
      cells.filter(([actual, predicted]) => actual !== predicted).sort((a, b) => b[2] - a[2]).slice(0, 5);
  const renderCard = ({file, picture: thumbnail, truth: actual, answer: predicted, confidence}) => createElement(
      "figure", {class: "card"}, renderImage(thumbnail, file),
      createElement(
          "figcaption", {},
          createElement(
              "div", {class: "incorrect"}, "Predicted ", createElement("b", {}, classes[predicted]),
              `, ${formatPercent(confidence)}`),
          createElement("div", {}, "Labeled ", createElement("b", {}, classes[actual])), renderFileName(file)));
  return [
    renderMetrics([
      [formatPercent(record.top1, 1), "top-1 accuracy"], [formatPercent(record.meanRecall, 1), "mean per-class recall"],
      [
        (record.pictures - sum(classStats.map((stats) => stats.correctCount))).toLocaleString("en"),
        `misclassified, of ${formatCount(record.pictures, "image")}`
      ]
    ]),
    createElement(
        "div", {class: "columns"},
        createElement("div", {style: "flex-grow:0"}, renderConfusionMatrix(record, classStats)),
        createElement(
            "div", {}, renderHeading("Recall by class"),
            renderBars(recalls.map(
                ({name, correctCount, imageCount}) =>
                    [name, correctCount / imageCount, `${formatPercent(correctCount / imageCount)} of ${imageCount}`])),
            topConfusions.length > 0 &&
                [
                  renderHeading("Most frequent errors"),
                  renderBars(topConfusions.map(
                      ([actual, predicted, count]) =>
                          [`${classes[actual]} predicted as ${classes[predicted]}`, count / topConfusions[0][2],
                              count]))
                ])),
    errors.length > 0 &&
        [
          renderHeading(
              "Most confident errors", "If a confident prediction differs from the label, check the label too."),
          createElement("div", {class: "cards errors"}, errors.map(renderCard))
        ],
  ];
}

function renderDetectionErrors(title, images, classes) {
  const kinds = [
    ["found", "true positive", "#3ddc84"], ["missed", "false negative", "#ffc933"],
    ["falseAlarms", "false positive", "#ff6b57"]
  ];
  const renderCard = (image) => {
    const boxes = kinds.flatMap(
        ([kind, , color]) => image[kind].map(
            ([label, score, ...corners]) => ({
              corners,
              color,
              dashed: kind === "missed",
              text: [classes.length > 1 && classes[label], kind === "falseAlarms" && formatPercent(score)]
                        .filter(Boolean)
                        .join(" "),
            })));
    return createElement(
        "figure", {class: "card"}, renderImageWithBoxes(image.picture, image.file, image.width, image.height, boxes),
        createElement("figcaption", {}, renderFileName(image.file)));
  };
  return images.length > 0 && [
    renderHeading(title),
    createElement(
        "p", {class: "legend", style: "margin-bottom:8px"},
        kinds.map(([, name, color]) => createElement("span", {style: `--color:${color}`}, name))),
    createElement("div", {class: "cards errors", style: "--card-size:min(250px,100%)"}, images.map(renderCard))
  ];
}

function renderDetectionMetrics(record) {
  const {classes, found: truePositives, missed: falseNegatives, falseAlarms: falsePositives} = record,
                                                                             maxCurveCount = 8;
  const curves = record.curves
                     .flatMap((curve, label) => curve.length === 0 ? [] : [{
                                name: classes[label],
                                ap: sum(curve) / curve.length,
                                points: curve.map((precision, step) => [step / 100, precision]),
                              }])
                     .sort((a, b) => a.ap - b.ap);
  const computeMeanCurve = () => ({
    name: "all classes",
    points: curves[0].points.map(
        ([recall], step) => [recall, sum(curves.map(({points}) => points[step][1])) / curves.length]),
  });
  const shownCurves =
      curves.length > maxCurveCount ? [computeMeanCurve(), ...curves.slice(0, maxCurveCount - 1)] : curves;
  const thresholdText = `at a score threshold of ${formatPercent(record.leastScore)}`;
  return [
    renderMetrics([
      [formatPercent(record.ap50, 1), `AP50, on ${formatCount(record.pictures, "image")}`],
      [formatPercent(record.ap, 1), "AP (COCO protocol)"], [formatPercent(record.vocAp, 1), "AP (VOC protocol)"],
      [
        truePositives.toLocaleString("en"),
        `detected, of ${formatCount(truePositives + falseNegatives, "object")}, ${thresholdText}`
      ],
      [
        falsePositives.toLocaleString("en"),
        `${falsePositives === 1 ? "false positive" : "false positives"}, ${thresholdText}`
      ]
    ]),
    curves.length > 0 &&
        createElement(
            "div", {class: "columns"},
            createElement(
                "div", {style: "flex-basis:420px;max-width:600px;margin-top:28px"},
                renderChart("Precision-recall curve at IoU 0.5", shownCurves, {xLabel: "recall", isFraction: true})),
            createElement(
                "div", {},
                renderHeading(
                    "AP50 by class",
                    "Recall is the fraction of objects detected. Precision is the fraction of detections that are correct."),
                renderBars(curves.map(({name, ap}) => [name, ap, formatPercent(ap, 1)])))),
    renderDetectionErrors("Most confident false positives", record.surestAlarms, classes),
    renderDetectionErrors("Largest false negatives", record.largestMisses, classes),
  ];
}
