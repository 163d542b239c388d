// The pixels under a canvas. It fetches raw tiles, so contrast, colours and the value under the pointer need no server.
const MOST_TILES = 256;
const BAR_PX = 140;
const KINDS = { uint8: Uint8Array, uint16: Uint16Array, float32: Float32Array };

const brief = (value) => (Number.isInteger(value) ? value : Number(value.toPrecision(4)));

export default {
  template: `
    <div class="pixel-layer">
      <div class="channels">
        <button v-for="(channel, at) in channels" class="chip" :aria-pressed="channel.on" @click="adjust(at, { on: !channel.on })">
          <i :style="{ background: colours[channel.colour] }" /><span>{{ channel.name }}</span>
        </button>
        <span class="grow" />
        <q-btn flat dense no-caps size="sm" icon="tune" label="Contrast">
          <q-menu class="contrast" :transition-duration="0">
            <div v-for="(channel, at) in channels" role="group" :aria-label="channel.name">
              <div class="line">
                <span class="strong grow">{{ channel.name }}</span>
                <select aria-label="Colour" :value="channel.colour" @change="adjust(at, { colour: $event.target.value })">
                  <option v-for="(_, name) in colours">{{ name }}</option>
                </select>
                <q-btn flat dense no-caps size="sm" label="Auto" @click="adjust(at, { low: undefined, high: undefined })" />
              </div>
              <div class="line">
                <input type="number" step="any" aria-label="Darkest" :value="brief(channel.low)" @change="type(at, 'low', $event)">
                <q-range dense class="grow" :min="Math.min(channel.least, channel.low)" :max="Math.max(channel.most, channel.high)"
                         :step="image.kind === 'float32' ? (channel.most - channel.least) / 500 : 1"
                         :model-value="{ min: channel.low, max: channel.high }"
                         @update:model-value="adjust(at, { low: $event.min, high: $event.max })" />
                <input type="number" step="any" aria-label="Brightest" :value="brief(channel.high)" @change="type(at, 'high', $event)">
              </div>
            </div>
          </q-menu>
        </q-btn>
        <q-btn flat dense size="sm" icon="zoom_out" aria-label="Zoom out" title="Zoom out (-)" @click="stage.zoom(3 / 2)" />
        <q-btn flat dense size="sm" class="zoom" :label="Math.round(100 * scale) + '%'" title="Show it whole (0)" @click="stage.fit()" />
        <q-btn flat dense size="sm" icon="zoom_in" aria-label="Zoom in" title="Zoom in (+)" @click="stage.zoom(2 / 3)" />
      </div>
      <canvas ref="screen" />
      <div class="scale-bar" :style="{ width: bar.width + 'px' }">{{ bar.text }}</div>
      <div class="readout">{{ readout }}</div>
    </div>`,
  props: { image: Object, plane: Number, colours: Object, saved: Object },
  emits: ["adjusted"],
  inject: ["stage"],
  data() { return { chosen: JSON.parse(JSON.stringify(this.saved ?? {})), scale: 1, readout: "" }; },
  computed: {
    // Images with the same channels share their colours and contrast, so that they can be compared.
    family() { return [this.image.kind, ...this.image.channels.map((channel) => channel.name)].join("|"); },
    channels() { return this.image.channels.map((given, at) => ({ on: true, ...given, ...this.chosen[this.family]?.[at] })); },
    look() { return JSON.stringify([this.image.key, this.plane, this.channels]); },
    bar() {
      const perPixel = this.image.pixel_um ?? 1;
      const most = (BAR_PX / this.scale) * perPixel;
      const decade = 10 ** Math.floor(Math.log10(most));
      const length = brief(decade * ([5, 2].find((digit) => digit * decade <= most) ?? 1));
      return { width: (length / perPixel) * this.scale, text: `${length} ${this.image.pixel_um ? "µm" : "px"}` };
    },
  },
  watch: {
    look() { this.redraw(); this.read(); },
    "stage.box"() { this.redraw(); },
    "stage.pointer"() { this.read(); },
  },
  created() { Object.assign(this, { tiles: new Map(), pictures: new Map(), shown: [] }); },
  mounted() { (this.observer = new ResizeObserver(this.redraw)).observe(this.$refs.screen); },
  beforeUnmount() { this.observer.disconnect(); },
  methods: {
    brief,
    adjust(at, change) {
      const own = (this.chosen[this.family] ??= {});
      own[at] = JSON.parse(JSON.stringify({ ...own[at], ...change })); // without what is undefined
      this.$emit("adjusted", JSON.parse(JSON.stringify(this.chosen)));
    },
    type(at, end, { target }) {
      if (Number.isFinite(target.valueAsNumber)) this.adjust(at, { [end]: target.valueAsNumber });
    },
    // One channel of a square of the plane, in which each value stands for step x step pixels.
    tile(image, plane, channel, step, row, column) {
      const address = [window.path_prefix, "pixels", image.key, channel, plane, step, row, column].join("/");
      const fetched = async () => new KINDS[image.kind](await (await fetch(address)).arrayBuffer());
      const tile = this.tiles.get(address) ?? fetched().catch(() => []).then((values) => {
        if (!values.length) this.tiles.delete(address);
        return values;
      });
      this.tiles.delete(address);
      this.tiles.set(address, tile);
      if (this.tiles.size > MOST_TILES) this.tiles.delete(this.tiles.keys().next().value);
      return tile;
    },
    async compose(step, row, column) {
      const { image, plane, channels } = this;
      const [left, top] = [column, row].map((place) => place * step * image.tile);
      const [width, height] = [image.width - left, image.height - top].map((rest) => Math.min(image.tile, Math.ceil(rest / step)));
      const tiles = await Promise.all(channels.map((channel, at) => channel.on && this.tile(image, plane, at, step, row, column)));
      const pixels = new ImageData(width, height), rgba = pixels.data;
      channels.forEach(({ low, high, colour }, at) => {
        const values = tiles[at] || [], gain = 1 / (high - low || 1);
        const [red, green, blue] = this.colours[colour].match(/\w\w/g).map((digits) => parseInt(digits, 16));
        for (let i = 0; i < values.length; i++) {
          const level = Math.min((values[i] - low) * gain, 1);
          if (level > 0) { rgba[4 * i] += level * red; rgba[4 * i + 1] += level * green; rgba[4 * i + 2] += level * blue; }
        }
      });
      for (let i = 3; i < rgba.length; i += 4) rgba[i] = 255;
      const picture = Object.assign(document.createElement("canvas"), { width, height });
      picture.getContext("2d").putImageData(pixels, 0, 0);
      return [picture, left, top, width * step, height * step];
    },
    // The coarsest tile, which fills in while panning, and then those in sight at the screen's resolution.
    listTiles() {
      const { width, height, tile } = this.image, frame = this.$refs.screen.getBoundingClientRect();
      const coarsest = 2 ** Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / tile)));
      const step = Math.min(coarsest, 2 ** Math.max(0, Math.floor(-Math.log2(this.scale * devicePixelRatio))));
      const [left, top] = this.stage.at({ clientX: frame.left, clientY: frame.top });
      const [right, bottom] = this.stage.at({ clientX: frame.right, clientY: frame.bottom });
      const side = step * tile, wanted = [[coarsest, 0, 0]];
      for (let row = Math.max(0, Math.floor(top / side)); row * side < Math.min(bottom, height); row++)
        for (let column = Math.max(0, Math.floor(left / side)); column * side < Math.min(right, width); column++)
          wanted.push([step, row, column]);
      return wanted;
    },
    paint() {
      const screen = this.$refs.screen, frame = screen?.getBoundingClientRect();
      if (!frame?.width || !frame.height) return false;
      const { a, e, f } = this.stage.matrix(), sharp = devicePixelRatio, context = screen.getContext("2d");
      [screen.width, screen.height, this.scale] = [frame.width * sharp, frame.height * sharp, a];
      context.imageSmoothingEnabled = a * sharp < 1;
      const toScreen = (x, y) => [(a * x + e - frame.left) * sharp, (a * y + f - frame.top) * sharp].map(Math.round);
      for (const [picture, left, top, width, height] of this.shown) {
        const [[x, y], [toX, toY]] = [toScreen(left, top), toScreen(left + width, top + height)];
        context.drawImage(picture, x, y, toX - x, toY - y);
      }
      return true;
    },
    // What is on the screen moves at once. Of the requests that come while tiles load, only the last is met.
    async redraw() {
      await this.$nextTick();
      if (!this.paint()) return;
      this.isStale = true;
      if (this.isLoading) return;
      this.isLoading = true;
      while (this.isStale && this.$refs.screen) {
        const [look, earlier] = [this.look, this.pictures];
        [this.isStale, this.pictures] = [false, new Map()];
        for (const place of this.listTiles()) {
          const name = look + place;
          this.pictures.set(name, this.pictures.get(name) ?? earlier.get(name) ?? this.compose(...place));
        }
        this.shown = await Promise.all(this.pictures.values());
        this.paint();
      }
      this.isLoading = false;
    },
    async read() {
      const { image, plane } = this, turn = (this.turn = {});
      const [x, y] = (this.stage.pointer ?? [-1, -1]).map(Math.floor);
      if (x < 0 || y < 0 || x >= image.width || y >= image.height) return (this.readout = "");
      const [row, column] = [y, x].map((place) => Math.floor(place / image.tile));
      if (this.lastTile !== (this.lastTile = String([row, column]))) await new Promise((go) => setTimeout(go, 30));
      if (turn !== this.turn) return;
      const place = (y % image.tile) * Math.min(image.tile, image.width - column * image.tile) + (x % image.tile);
      const values = await Promise.all(image.channels.map(async ({ name }, at) => {
        const value = (await this.tile(image, plane, at, 1, row, column))[place];
        return `${name}: ${Number.isFinite(value) ? brief(value) : "none"}`;
      }));
      if (turn === this.turn) this.readout = [`x ${x}, y ${y}`, ...values].join(" · ");
    },
  },
};
