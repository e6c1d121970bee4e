// How each job of a batch stands, at one byte a job.

import { get } from "./api.js";
import { inOrder, kindOf } from "./outcomes.js";

const [queued, running] = [0, 1];

export class BatchCells {
  /** cells[index] is a place in kinds. */
  kinds = ["queued", "running"];
  cells = null;
  batch = null;
  #after = 0;
  #running = [];

  constructor(id) {
    this.id = id;
  }

  /** Reads what has finished since the last call, or a page of it. */
  async refresh(signal) {
    const grid = await get(`batches/${this.id}/grid`, { after: this.#after }, signal);
    this.batch = grid.batch;
    this.cells ??= new Uint8Array(grid.batch.total);
    for (const index of this.#running) if (this.cells[index] === running) this.cells[index] = queued;
    for (const index of grid.running) if (this.cells[index] === queued) this.cells[index] = running;
    for (const group of grid.finished) {
      const kind = kindOf(group);
      if (!this.kinds.includes(kind)) this.kinds.push(kind);
      const code = this.kinds.indexOf(kind);
      for (const index of group.indexes) this.cells[index] = code;
    }
    [this.#after, this.#running] = [grid.next, grid.running];
  }

  /** Whether more results are ready to be read. */
  get behind() {
    return this.#after < this.batch.done;
  }

  kindAt(index) {
    return this.kinds[this.cells[index]];
  }

  /** Returns [kind, count] for each kind that some job has. */
  counts() {
    const counts = new Uint32Array(this.kinds.length);
    for (const code of this.cells) counts[code]++;
    return this.kinds.map((kind, code) => [kind, counts[code]]).filter(([, n]) => n).sort(([a], [b]) => inOrder(a, b));
  }

  /** Returns the places of the jobs of one kind, or of all for "". */
  indexesOf(kind) {
    const code = this.kinds.indexOf(kind);
    const indexes = [];
    for (let i = 0; i < this.cells.length; i++) if (!kind || this.cells[i] === code) indexes.push(i);
    return indexes;
  }
}
