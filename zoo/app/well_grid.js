// A plate. A drag, a heading or the arrow keys select wells; Shift extends, and Ctrl adds.
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const VERBS = { Enter: "paint", Delete: "clear", Backspace: "clear", o: "open" };

export default {
  template: `
    <div class="wells" role="listbox" aria-multiselectable="true" aria-label="Wells" tabindex="0"
         :aria-activedescendant="'well-' + cursor" :style="{ '--columns': columns }" :data-dense="columns > 12"
         @pointerdown="down" @pointermove="move" @pointerup="up" @dblclick="$emit('open')" @keydown="key">
      <b data-row="all" data-column="all" title="All wells"></b>
      <b v-for="number in columns" data-row="all" :data-column="number - 1">{{ isNamed(number) ? number : "" }}</b>
      <template v-for="(well, at) in wells">
        <b v-if="at % columns === 0" :data-row="at / columns" data-column="all">{{ rows[at / columns] }}</b>
        <div role="option" :id="'well-' + at" :data-row="Math.floor(at / columns)" :data-column="at % columns"
             :aria-selected="chosen.has(at)" :aria-label="well.title" :title="well.title"
             :class="{ cursor: at === cursor, absent: well.isAbsent }">
          <i :class="{ dark: isDark(well.colour) }" :style="{ background: well.colour }">{{ well.text }}</i>
        </div>
      </template>
    </div>`,
  props: { wells: Array, rows: Array, columns: Number, selected: Array },
  emits: ["selected", "paint", "clear", "open"],
  data() {
    const cursor = this.selected[0] ?? 0;
    return { chosen: new Set(this.selected), before: [], cursor, anchor: this.placeOf(cursor), isDragging: false };
  },
  methods: {
    isNamed(number) { return this.rows.length && (this.columns < 48 || number % 4 === 1); },
    isDark(colour) { return colour && [3, 6, 1].reduce((sum, weight, at) => sum + weight * parseInt(colour.substr(1 + 2 * at, 2), 16), 0) < 1400; },
    placeOf(at) { return [Math.floor(at / this.columns), at % this.columns]; },
    under(event) {
      const cell = document.elementFromPoint(event.clientX, event.clientY)?.closest(".wells > *");
      return cell && [cell.dataset.row, cell.dataset.column].map(Number); // a heading's other side is NaN
    },
    reach(place) {
      const spans = (side, at) => !(at < Math.min(this.anchor[side], place[side]) || at > Math.max(this.anchor[side], place[side]));
      const box = [...this.wells.keys()].filter((at) => this.placeOf(at).every((own, side) => spans(side, own)));
      this.chosen = new Set([...this.before, ...box]);
      this.cursor = Math.min((place[0] || 0) * this.columns + (place[1] || 0), this.wells.length - 1);
    },
    begin(place, event) {
      if (!event.shiftKey) [this.anchor, this.before] = [place, event.ctrlKey || event.metaKey ? [...this.chosen] : []];
      this.reach(place);
    },
    down(event) {
      const place = event.button === 0 && this.under(event);
      if (!place) return;
      this.$el.setPointerCapture(event.pointerId);
      this.isDragging = true;
      this.begin(place, event);
    },
    move(event) {
      const place = this.isDragging && this.under(event);
      if (place && place.every((own, side) => !isNaN(own) || isNaN(this.anchor[side]))) this.reach(place);
    },
    up() {
      this.isDragging = false;
      this.$emit("selected", { places: [...this.chosen] });
    },
    key(event) {
      const holds = event.ctrlKey || event.metaKey;
      if (event.key in ARROWS) {
        const [row, column] = this.placeOf(this.cursor).map((own, side) => own + ARROWS[event.key][side]);
        const at = row * this.columns + column;
        const to = column >= 0 && column < this.columns && at in this.wells ? at : this.cursor;
        if (holds && !event.shiftKey) this.cursor = to;
        else this.begin(this.placeOf(to), event);
      } else if (event.key === " ") {
        if (this.chosen.has(this.cursor)) this.chosen.delete(this.cursor);
        else this.begin(this.placeOf(this.cursor), { ctrlKey: true });
      } else if (holds && event.key === "a") this.begin([NaN, NaN], {});
      else if (event.key === "Escape") this.chosen = new Set();
      else if (holds || !(event.key in VERBS)) return;
      event.preventDefault();
      if (event.key in VERBS) this.$emit(VERBS[event.key]);
      else this.up();
    },
  },
};
