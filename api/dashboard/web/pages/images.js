import { get } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { bytes, plural, visible } from "../lib/format.js";
import { poll } from "../lib/page.js";
import { badge, card, heading, table, when } from "../parts/blocks.js";
import { listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";
import { jobTable, progressBar, submitted } from "../parts/tables.js";

export async function imagesPage({ view, signal, setTitle }) {
  setTitle("Images");
  const [imageList, pullList] = [h(""), h("")];
  const render = ({ jobs }) => (jobs.length ? jobTable(jobs, { title: "Build", last: [submitted] }) : empty("No recent builds", h("code.command", "kiln image build")));
  const [builds] = await Promise.all([
    listing({ path: "job-summaries", filter: () => ({ kind: "build" }), limit: 10, signal, render }),
    poll(signal, 2500, async () => {
      const [{ images }, { pulls }] = await Promise.all([get("images", {}, signal), get("pulls", {}, signal)]);
      update(imageList, imageTable(images));
      update(pullList, pullTable(pulls));
    }),
  ]);
  fill(view, heading({ title: "Images" }),
    card("Builds", h("span.note", "Open one for its log."), builds.element), card("Pulls", null, pullList), card("Images by name", null, imageList));
}

const name = ["Image", "name whole", (image) => h("b", visible(image.name))];
const digest = ["Digest", "mono muted wide", (image) => h("span", { title: image.digest }, image.digest?.slice("sha256:".length, 19) ?? "–")];
const size = ["Size", "number", (image) => (image.size ? bytes(image.size) : "–")];

function imageTable(images) {
  if (!images.length) return empty("No images", "Workers list their own once they run.");
  return table([
    name, ["Made from", "message whole wide", (image) => visible(image.source) + (image.shared ? ", shared with all tenants" : "")], digest, size,
    ["Made", "number wide muted", (image) => (image.created ? when(image.created) : "–")],
  ], images, (image) => image.name);
}

function pullTable(pulls) {
  if (!pulls.length) return empty("No worker has pulled an image of yours", "A worker pulls one when a job waits for it.");
  return table([name, digest, ["On workers", "message whole", pullState], size], pulls, (pull) => pull.name + pull.digest);
}

const pullState = ({ workers, failed, pulling }) => h(".stack.tight",
  h(".actions", workers > 0 && badge(`Ready on ${plural(workers, "worker")}`, "good"), failed > 0 && badge(`Failed on ${plural(failed, "worker")}`, "bad")),
  pulling.map(({ bytes: done, total, failure }) => (failure
    ? h("p", `It has failed, and will be tried again: ${visible(failure)}`)
    : [h("p", `Pulling: ${bytes(done)} of ${bytes(total)}`), progressBar([{ label: "Bytes pulled", tone: "busy", n: done }], total)])));
