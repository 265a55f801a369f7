// The server drops lines that hold only a comment, and indentation, so a string must not span lines.
// The syntax is ES2015, which TV browsers still in use can parse.
(() => {
  "use strict";

  /**
   * @typedef {object} Playback
   * @property {string} video
   * @property {number} seconds How much of the video has really played.
   * @property {string} [source] What the element last played.
   * @property {boolean} [sent]
   * @property {boolean} [ended]
   */

  // The server knows a playbackId for 2 minutes. A later retry could count twice.
  const RETRY_MILLIS = 100000;
  const EVENTS = ["playing", "timeupdate", "seeking", "emptied", "ended"];

  const script = document.currentScript;
  const home = script instanceof HTMLScriptElement && script.src ? new URL(".", script.src).href : "";
  /** @type {WeakMap<HTMLMediaElement, {playback: Playback, detach: () => void}>} */
  const trackers = new WeakMap();

  // crypto.randomUUID is missing on plain HTTP pages.
  const randomId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("");
  let session = randomId();

  function sessionId() {
    try {
      session = sessionStorage.getItem("viewtally") || session;
      sessionStorage.setItem("viewtally", session);
    } catch (blocked) {
      // The id then lasts as long as the page.
    }
    return session;
  }

  /** @param {viewtally.Options} options */
  function send(options) {
    const { token, userId, location } = options;
    const server = (options.server || home).replace(/\/$/, "");
    const url = `${server}/api/v1/videos/${encodeURIComponent(options.videoId)}/views`;
    const beacon = { userId, location, sessionId: options.sessionId || sessionId(), playbackId: randomId(), token };
    const deadline = Date.now() + RETRY_MILLIS;
    let backoff = 500;
    let timer = 0;

    // A string goes as text/plain, which needs no preflight, and keepalive lets it outlive the page.
    const post = () => fetch(url, { method: "POST", body: JSON.stringify(beacon), keepalive: true });

    /** @param {number} atLeast milliseconds */
    function retry(atLeast) {
      backoff = Math.min(backoff * 2, 16000);
      timer = setTimeout(attempt, atLeast + backoff * Math.random());
      // Timers die with the page, so leaving it is the last chance.
      addEventListener("pagehide", attempt);
    }

    function attempt() {
      clearTimeout(timer);
      removeEventListener("pagehide", attempt);
      if (Date.now() > deadline) return;
      Promise.resolve(beacon.token)
        .then((given) => (typeof given === "function" ? given() : given))
        .then((text) => {
          beacon.token = text;
          return post();
        })
        .then((reply) => {
          if (reply.status >= 500 || reply.status === 429 || reply.status === 408) {
            retry(Number(reply.headers.get("Retry-After")) * 1000 || 500);
          } else if (!reply.ok) {
            reply.text().then((problem) => console.error("viewtally:", problem));
          }
        }, () => retry(500));
    }

    attempt();
  }

  /** @type {typeof viewtally.track} */
  function track(media, given) {
    // Callers reuse one object for the next video.
    const options = Object.assign({}, given);
    if (!(media && "currentTime" in media && "addEventListener" in media)) {
      throw new TypeError("viewtally.track needs a video or audio element");
    }
    if (!options.videoId && options.videoId !== 0) throw new TypeError("viewtally.track needs a videoId");
    const video = String(options.videoId);
    const afterSeconds = Number(options.afterSeconds) || 0;
    /** @type {{playback: Playback, detach: () => void}} */
    const tracker = {
      playback: { video, seconds: 0 },
      detach: () => EVENTS.forEach((type) => media.removeEventListener(type, observe)),
    };
    let position = media.currentTime;

    const earlier = trackers.get(media);
    if (earlier) {
      earlier.detach();
      // A component that renders again is still in the same playback.
      if (earlier.playback.video === video && earlier.playback.source === media.currentSrc) tracker.playback = earlier.playback;
    } else if (!media.paused && media.played) {
      // Autoplay began before this script arrived.
      for (let i = 0; i < media.played.length; i++) tracker.playback.seconds += media.played.end(i) - media.played.start(i);
    }

    /** @param {Event} event */
    function observe({ type }) {
      const now = media.currentTime;
      // Starting over after the end is a replay. Going back to see the last scene again is a seek.
      if (type === "playing" && tracker.playback.ended && position < 1) tracker.playback = { video, seconds: 0 };
      const playback = tracker.playback;
      if (type === "timeupdate" && !media.seeking && now > position) playback.seconds += now - position;
      position = now;
      playback.source = media.currentSrc;
      // Another source is another quality, or what follows an advert: the same playback goes on.
      if (type === "emptied" || type === "ended") playback.ended = type === "ended";

      const started = type === "playing" || (playback.seconds > 0 && type !== "emptied");
      // The "ended" event will not do: a playlist may move on in an earlier listener, and a looping clip never fires it.
      const finished = media.ended || (media.loop && playback.seconds >= media.duration);
      // The extra second is for what the clock misses of a clip that is just long enough.
      const earned = playback.seconds >= afterSeconds || (finished && media.duration < afterSeconds + 1);
      if (started && earned && !playback.sent && !Reflect.get(document, "prerendering")) {
        playback.sent = true;
        send(options);
      }
    }

    EVENTS.forEach((type) => media.addEventListener(type, observe));
    trackers.set(media, tracker);
    return tracker.detach;
  }

  // A second copy of the script must not forget what the first one tracks.
  if (!(window.viewtally && window.viewtally.track)) window.viewtally = { track };
})();
