// Saving a figure as a file.

const PNG_SCALE = 2;

function download(address, name) {
  html("a", { href: address, download: name }).click();
}

async function asPng(svgAddress) {
  const image = new Image();
  image.src = svgAddress;
  await image.decode();
  const canvas = html("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

/** `svgText` gives the figure as it is now, in the colours of paper. */
function addSaveButtons(element, svgText) {
  const buttons = ["svg", "png"].map((format) => {
    const name = `${element.dataset.name}.${format}`;
    const button = html("button", { type: "button", "aria-label": `Save ${name}` }, format.toUpperCase());
    button.addEventListener("click", async () => {
      const address = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(await svgText())}`;
      download(format === "svg" ? address : await asPng(address), name);
    });
    return button;
  });
  element.after(html("div", { class: "save" }, "Save as", ...buttons));
}
