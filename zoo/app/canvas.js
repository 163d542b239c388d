// A picture with shapes over it. The wheel zooms; a drag pans, draws an outline, or draws a box.
const CLICK_PX = 4;

export default {
  template: `
    <svg ref="svg" :class="['canvas', tool]" :viewBox="box.join(' ')" tabindex="0" role="img" :aria-label="label"
         @pointerdown="down" @pointermove="move" @pointerup="up" @dblclick="doubleClick"
         @wheel.prevent="wheel" @keydown.enter="close" @keydown.esc="points = []">
      <image :href="src" :width="width" :height="height" preserveAspectRatio="none" :class="{ pixels: zooms }" />
      <path v-for="(d, kind) in shapes" :d="d" :class="kind" />
      <polygon v-if="points.length" class="draft" :points="[...points, ...(pressed ? [] : [pointer])].join(' ')" />
    </svg>`,
  props: { src: String, label: String, width: Number, height: Number, shapes: Object, tool: String, zooms: Boolean, crop: Array },
  emits: ["picked", "drawn"],
  data: () => ({ zoomed: null, points: [], pointer: null, pressed: null }),
  computed: {
    box() {
      return this.zoomed ?? this.crop ?? [0, 0, this.width, this.height];
    },
  },
  watch: {
    width() { this.zoomed = null; },
    height() { this.zoomed = null; },
    tool() { this.points = []; },
  },
  methods: {
    at(event) {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.$refs.svg.getScreenCTM().inverse());
      return [x, y];
    },
    screenDistance(a, b) {
      return Math.hypot(a[0] - b[0], a[1] - b[1]) * this.$refs.svg.getScreenCTM().a;
    },
    down(event) {
      this.$refs.svg.setPointerCapture(event.pointerId);
      const pans = event.shiftKey || event.button !== 0 || this.tool === "pick";
      this.pressed = { at: this.at(event), pans, dragged: false, continues: this.points.length > 0 };
    },
    move(event) {
      const [x, y] = (this.pointer = this.at(event));
      const pressed = this.pressed;
      if (!pressed || !(pressed.dragged ||= this.screenDistance(pressed.at, [x, y]) > CLICK_PX)) return;
      const [x0, y0] = pressed.at;
      if (pressed.pans) {
        if (this.zooms) this.zoomed = [this.box[0] + x0 - x, this.box[1] + y0 - y, this.box[2], this.box[3]];
      } else if (this.tool === "box") {
        this.points = [[x0, y0], [x, y0], [x, y], [x0, y]];
      } else if (this.tool === "outline" && !pressed.continues) {
        this.points.push(...(this.points.length ? [] : [pressed.at]), [x, y]);
      }
    },
    up(event) {
      const [pressed, point] = [this.pressed, (this.pointer = this.at(event))];
      this.pressed = null;
      if (!pressed) return;
      const near = (other) => other && this.screenDistance(other, point) < 2 * CLICK_PX;
      if (pressed.pans) {
        if (!pressed.dragged && this.tool === "pick") this.$emit("picked", { point });
      } else if (this.tool === "box" || (this.tool === "outline" && pressed.dragged && !pressed.continues)) {
        this.close();
      } else if (this.points.length > 2 && near(this.points[0])) {
        this.close();
      } else if (!near(this.points.at(-1))) {
        this.points.push(point);
      }
    },
    doubleClick() {
      if (this.points.length) this.close();
      else this.zoomed = null;
    },
    close() {
      if (this.points.length > 2) this.$emit("drawn", { points: this.points.map((point) => [...point]) });
      this.points = [];
    },
    wheel(event) {
      if (!this.zooms) return;
      const [x, y] = this.at(event);
      const [left, top, width, height] = this.box;
      const factor = Math.max(Math.exp(event.deltaY / 500), 8 / width);
      const isWhole = width * factor >= this.width && height * factor >= this.height;
      this.zoomed = isWhole ? [0, 0, this.width, this.height] : [x - (x - left) * factor, y - (y - top) * factor, width * factor, height * factor];
    },
  },
};
