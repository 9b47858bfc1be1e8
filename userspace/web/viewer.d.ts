// What the joined viewer.js defines for the pages that load it.
declare const smolderViewer: {
  mount: typeof import("./viewer/viewer.js").mount;
  offerOptions: typeof import("./viewer/dom.js").offerOptions;
};
