// A page of cells to choose among, by mouse or keys. It emits the rows of those that are sorted or opened.
export default {
  template: `
    <div class="gallery" tabindex="0" role="listbox" aria-label="Cells" aria-multiselectable="true"
         :aria-activedescendant="'cell-' + cursor" @keydown="key"
         :style="{ '--columns': columns, '--rows': rows }">
      <div v-for="(tile, at) in tiles" :key="tile.row" :id="'cell-' + at" role="option" :title="tile.title"
           :aria-selected="chosen.includes(at)" :class="['tile', { cursor: at === cursor, sorted: marks[tile.row] }]"
           :style="{ '--class': (marks[tile.row] || guesses[tile.row])?.colour }"
           @click="click(at, $event)" @dblclick="$emit('opened', tile.row)">
        <svg :viewBox="[(tile.side - tile.field) / 2, (tile.side - tile.field) / 2, tile.field, tile.field].join(' ')">
          <image :href="tile.src" :width="tile.side" :height="tile.side" />
          <path v-if="outlined" :d="tile.outline" />
        </svg>
        <span class="mark">{{ (marks[tile.row] || guesses[tile.row])?.text || tile.remark }}</span>
      </div>
    </div>`,
  props: { tiles: Array, marks: Object, guesses: Object, outlined: Boolean, columns: Number, rows: Number },
  emits: ["sorted", "opened", "turned"],
  data: () => ({ cursor: 0, start: 0, chosen: [0] }),
  computed: {
    page() {
      return this.tiles.map((tile) => tile.row).join();
    },
  },
  watch: {
    page() {
      this.move(0);
    },
  },
  methods: {
    focus() {
      this.$el.focus();
    },
    move(to, extend = false) {
      this.cursor = Math.max(0, Math.min(to, this.tiles.length - 1));
      if (!extend) this.start = this.cursor;
      const first = Math.min(this.start, this.cursor);
      this.chosen = Array.from({ length: Math.abs(this.cursor - this.start) + 1 }, (_, at) => first + at);
    },
    toggle(at) {
      this.chosen = this.chosen.includes(at) ? this.chosen.filter((other) => other !== at) : [...this.chosen, at];
      this.cursor = this.start = at;
    },
    click(at, event) {
      event.ctrlKey || event.metaKey ? this.toggle(at) : this.move(at, event.shiftKey);
    },
    // Classes count from 1, and 0 is none.
    sort(number) {
      const rows = this.chosen.filter((at) => at < this.tiles.length).map((at) => this.tiles[at].row);
      if (rows.length) {
        this.$emit("sorted", { rows, number });
        this.move(Math.max(...this.chosen) + 1);
      }
      this.focus();
    },
    key(event) {
      const held = event.ctrlKey || event.metaKey;
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns }[event.key];
      const digit = /^\d$/.exec(event.key) || /(?<=^Digit)\d/.exec(event.code); // some keyboards need Shift for them
      if (event.altKey) return;
      if (step) {
        if (!this.tiles[this.cursor + step]) return event.preventDefault();
        held ? (this.cursor += step) : this.move(this.cursor + step, event.shiftKey);
      } else if (event.key === " ") this.toggle(this.cursor);
      else if (held && event.key === "a") this.chosen = this.tiles.map((_, at) => at);
      else if (held) return;
      else if (digit) this.sort(Number(digit[0]));
      else if (["Delete", "Backspace"].includes(event.key)) this.sort(0);
      else if (event.key === "Enter" && this.tiles.length) this.$emit("opened", this.tiles[this.cursor].row);
      else if (["PageDown", "n"].includes(event.key)) this.$emit("turned", 1);
      else if (["PageUp", "p"].includes(event.key)) this.$emit("turned", -1);
      else return;
      event.preventDefault();
    },
  },
};
