// A picture with shapes over it. The wheel zooms; a drag pans or draws. The arrow keys and Space do as the mouse,
// and Enter sets a box's corners.
const CLICK_PX = 4;
const KEY_STEP_PX = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// How many points make a tool's shape. With "point" and "pick", a drag pans.
const FEWEST = { outline: 3, polygon: 3, prompt: 3, line: 2, brush: 1 };
const rectangle = ([x0, y0], [x, y]) => [[x0, y0], [x, y0], [x, y], [x0, y]];

export default {
  template: `
    <div class="stage">
      <slot />
      <svg ref="svg" :class="['canvas', tool]" :viewBox="box.join(' ')" tabindex="0" role="img" :aria-label="label"
           @pointerdown="down" @mousedown="countClicks" @pointermove="move" @pointerup="up" @dblclick="doubleClick"
           @pointerleave="pointer = null" @wheel.prevent="zoom(Math.exp($event.deltaY / 500), at($event))"
           @keydown="key" @contextmenu="zooms && $event.preventDefault()">
        <image v-if="src" :href="src" :width="width" :height="height" preserveAspectRatio="none" />
        <path v-if="zooms" :d="Object.values(shapes).join('')" class="halo" />
        <path v-for="(d, kind) in shapes" :d="d" :class="kind" />
        <template v-if="draft.length">
          <polyline v-if="tool === 'brush'" class="stroke" :points="[draft[0], ...draft].join(' ')" :stroke-width="2 * radius" />
          <polygon v-else class="draft" :points="draft.join(' ')" />
        </template>
        <circle v-if="pointer && tool === 'brush'" class="tip" :cx="pointer[0]" :cy="pointer[1]" :r="radius" />
        <path v-if="pointer && byKeys" class="crosshair" :d="'M' + pointer[0] + ',-1e5v2e5M-1e5,' + pointer[1] + 'h2e5'" />
      </svg>
    </div>`,
  props: {
    src: String, label: String, width: Number, height: Number, shapes: Object, tool: String, zooms: Boolean,
    crop: Array, radius: Number, scene: String, sheet: String,
  },
  emits: ["picked", "drawn", "drafted", "looked"],
  provide() { return { stage: this }; },
  data() { return { zoomed: this.crop, points: [], sent: [], pointer: null, pressed: null, byKeys: false }; },
  computed: {
    box() { return this.zoomed ?? [0, 0, this.width, this.height]; },
    frame() { return [this.scene, this.width, this.height].join(); },
    draft() {
      if (!this.points.length) return this.sent;
      if (this.pressed || !this.pointer) return this.points;
      return this.tool === "prompt" ? rectangle(this.points[0], this.pointer) : [...this.points, this.pointer];
    },
  },
  watch: {
    frame() { this.zoomed = this.crop; this.points = []; },
    crop(now, before) { if (now && String(now) !== String(before)) this.zoomed = now; },
    draft(now, before) { if (String(now) !== String(before)) this.$emit("drafted", { points: now.map((point) => [...point]) }); },
    sheet() { this.points = []; },
    tool() { this.points = this.sent = []; },
    shapes() { this.sent = []; },
    box(now, before) { if (String(now) !== String(before)) this.$emit("looked", { box: [...now] }); },
  },
  methods: {
    matrix() { return this.$refs.svg.getScreenCTM(); },
    at(event) {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.matrix().inverse());
      return [x, y];
    },
    screenDistance(a, b) { return Math.hypot(a[0] - b[0], a[1] - b[1]) * this.matrix().a; },
    down(event) {
      this.$refs.svg.setPointerCapture(event.pointerId);
      const moves = event.shiftKey || event.button !== 0;
      this.pressed = { at: this.at(event), moves, pans: moves || !FEWEST[this.tool], continues: this.points.length > 0 };
    },
    countClicks(event) { if (this.pressed) this.pressed.repeats = event.detail > 1; },
    move(event) {
      const [x, y] = (this.pointer = this.at(event));
      const pressed = this.pressed;
      this.byKeys = false;
      if (!pressed || !(pressed.dragged ||= this.screenDistance(pressed.at, [x, y]) > CLICK_PX)) return;
      const [x0, y0] = pressed.at;
      if (pressed.pans) return this.pan(x0 - x, y0 - y);
      if (this.tool === "prompt") this.points = rectangle(pressed.at, [x, y]);
      else if (this.tool !== "polygon" && !pressed.continues) this.points = [...(this.points.length ? this.points : [pressed.at]), [x, y]];
    },
    up(event) {
      const [pressed, point] = [this.pressed, (this.pointer = this.at(event))];
      this.pressed = null;
      if (!pressed || pressed.moves || (pressed.pans && pressed.dragged)) return;
      if (pressed.dragged && this.tool !== "polygon" && !pressed.continues) this.close();
      else if (!pressed.repeats) this.click(point);
    },
    click(point) {
      const near = (other) => other && this.screenDistance(other, point) < 2 * CLICK_PX;
      if (this.tool === "prompt" && this.points.length) return this.corner(point);
      if (!FEWEST[this.tool] || this.tool === "prompt") return this.$emit("picked", { point });
      if (this.points.length > 2 && near(this.points[0])) return this.close();
      if (!near(this.points.at(-1))) this.points = [...this.points, point];
      if (!["outline", "polygon"].includes(this.tool) && this.points.length >= FEWEST[this.tool]) this.close();
    },
    corner(point) {
      const [first] = this.points;
      this.points = first ? rectangle(first, point) : [point];
      if (first && this.screenDistance(first, point) > CLICK_PX) this.close();
    },
    doubleClick() {
      if (this.points.length) this.close();
      else if (this.tool === "pick") this.fit();
    },
    close() {
      if (this.points.length >= FEWEST[this.tool]) {
        this.$emit("drawn", { points: this.points.map((point) => [...point]) });
        if (this.zooms) this.sent = this.points; // it stays in sight until the answer comes
      }
      this.points = [];
    },
    middle() { return [this.box[0] + this.box[2] / 2, this.box[1] + this.box[3] / 2]; },
    fit() { this.zoomed = null; },
    pan(right, down) {
      if (!this.zooms) return;
      const [left, top, width, height] = this.box;
      const within = (start, side, whole) => Math.min(Math.max(start, -side / 2), whole - side / 2);
      this.zoomed = [within(left + right, width, this.width), within(top + down, height, this.height), width, height];
    },
    zoom(factor, [x, y] = this.pointer ?? this.middle()) {
      if (!this.zooms) return;
      const [left, top, width, height] = this.box;
      factor = Math.max(factor, 8 / Math.max(width, height));
      const isWhole = width * factor >= this.width && height * factor >= this.height;
      this.zoomed = isWhole ? null : [x - (x - left) * factor, y - (y - top) * factor, width * factor, height * factor];
    },
    steer([right, down], isFar) {
      const step = (KEY_STEP_PX * (isFar ? 8 : 1)) / this.matrix().a;
      const [x, y] = this.pointer ?? this.middle();
      const clip = (value, whole) => Math.min(Math.max(value, 0), whole - 0.01);
      const [toX, toY] = (this.pointer = [clip(x + right * step, this.width), clip(y + down * step, this.height)]);
      const [left, top, width, height] = this.box;
      if (toX < left || toX > left + width || toY < top || toY > top + height) this.pan(toX - x, toY - y);
      this.byKeys = true;
    },
    key(event) {
      const closer = () => this.zoom(2 / 3);
      const here = this.pointer ?? this.middle();
      const actions = {
        Enter: this.tool === "prompt" ? () => this.corner(here) : this.close,
        Escape: this.points.length && (() => (this.points = [])), " ": () => this.click(here),
        "+": closer, "=": closer, "-": () => this.zoom(3 / 2), 0: this.fit, 1: () => this.zoom(this.matrix().a),
      };
      const act = event.key in ARROWS ? () => this.steer(ARROWS[event.key], event.shiftKey) : actions[event.key];
      if (!act || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
      act();
    },
  },
};
