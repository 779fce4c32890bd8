// Runs before a page's own scripts, and counts the work that they have begun and not finished.
(() => {
    "use strict";

    if (window === top && origin === "null") {
        return; // the blank page that a tab shows between two others
    }

    const SHORT_TIMER_MS = 2000;
    const GLANCE_MS = 25;

    // These report back through events or callbacks, and there is no telling when they have finished.
    const OPEN_ENDED_CLASSES = [
        "Audio", "AudioContext", "BroadcastChannel", "EventSource", "FileReader", "OfflineAudioContext",
        "PerformanceObserver", "RTCPeerConnection", "SharedWorker", "WebSocket", "Worker",
    ];
    const OPEN_ENDED_METHODS = [
        [AbortSignal, ["timeout"]],
        [Geolocation.prototype, ["getCurrentPosition", "watchPosition"]],
        [History.prototype, ["back", "forward", "go"]],
        [HTMLCanvasElement.prototype, ["toBlob"]],
        [IDBFactory.prototype, ["deleteDatabase", "open"]],
        [window.Scheduler?.prototype, ["postTask"]],
        [window.LockManager?.prototype, ["request"]],
        [Document.prototype, ["startViewTransition"]],
        [window, ["open", "webkitRequestFileSystem"]],
    ];
    const OPEN_ENDED_ELEMENTS = "iframe, frame, object, embed, audio, video, meta[http-equiv=refresh i]";

    // A page may replace any of these.
    const { setTimeout, requestAnimationFrame, Promise, Request, URL } = window;
    const { apply, construct, defineProperty } = Reflect;
    const { then } = Promise.prototype;
    const sourceOf = Function.prototype.toString;
    const now = performance.now.bind(performance);

    const pending = new Set();
    const seen = new Set();
    const knownPromises = new WeakSet();
    const intervals = new Set();
    const shadowRoots = [];
    const scriptsRun = [];
    let awaited = 0;
    let openEnded = false;
    let steps = 0;
    let parsed = false;
    let changed = false;
    let changedAt = now();

    // Work that has been begun before may be a loop, which never ends.
    function isFirst(key) {
        const first = !seen.has(key);
        seen.add(key);
        return first;
    }

    function begin(work) {
        pending.add(work);
        steps++;
    }

    function noteChange() {
        steps++;
        changed = true;
        changedAt = now();
    }

    // A proxy keeps the function's name and length, and still prints as native code.
    function wrap(owner, name, call) {
        if (owner?.[name]) {
            owner[name] = new Proxy(owner[name], { apply: call });
        }
    }

    // The page gets this promise, so that a rejection which it leaves unhandled is still reported.
    async function countPromise(promise, work) {
        begin(work);
        try {
            return await promise;
        } finally {
            pending.delete(work);
        }
    }

    // The page's callback is left as it is. One of ours, queued behind it, tells that it has run.
    function countCallback(queued, id, callback, queueBehind) {
        const source = typeof callback === "function" ? apply(sourceOf, callback, []) : "a string of code";
        const work = { firstCallback: isFirst(source) };
        begin(work);
        queued.set(id, work);
        queueBehind(() => forgetCallback(queued, id));
    }

    function forgetCallback(queued, id) {
        pending.delete(queued.get(id));
        queued.delete(id);
    }

    function watchCancel(name, forget) {
        wrap(window, name, (original, self, args) => {
            apply(original, self, args);
            forget(Number(args[0]));
        });
    }

    // An interval counts until its first tick.
    function watchTimers() {
        const queued = new Map();
        for (const name of ["setTimeout", "setInterval"]) {
            wrap(window, name, (original, self, args) => {
                const id = apply(original, self, args);
                const delay = args[1] | 0;
                if (delay <= SHORT_TIMER_MS) {
                    countCallback(queued, id, args[0], done => setTimeout(done, delay));
                    if (name === "setInterval") {
                        intervals.add(id);
                    }
                }
                return id;
            });
        }
        for (const name of ["clearTimeout", "clearInterval"]) {
            watchCancel(name, id => {
                forgetCallback(queued, id);
                intervals.delete(id);
            });
        }
    }

    function watchScheduler(name, cancelName) {
        const queued = new Map();
        wrap(window, name, (original, self, args) => {
            const id = apply(original, self, args);
            countCallback(queued, id, args[0], done => apply(original, self, [done, args[1]]));
            return id;
        });
        watchCancel(cancelName, id => forgetCallback(queued, id));
    }

    function requestTo(target) {
        try {
            const url = new URL(target instanceof Request ? target.url : target, document.baseURI);
            return isFirst(url.origin + url.pathname) ? { firstRequest: url.href } : {};
        } catch {
            return {}; // the browser reports a bad URL in its own way
        }
    }

    function watchFetch() {
        wrap(window, "fetch", (original, self, args) => {
            const response = apply(original, self, args);
            return countPromise(response, requestTo(args[0]));
        });
    }

    function watchXhr() {
        const requests = new WeakMap();
        wrap(XMLHttpRequest.prototype, "open", (original, xhr, args) => {
            const earlier = requests.get(xhr);
            apply(original, xhr, args);
            pending.delete(earlier); // which is dropped without an event
            requests.set(xhr, requestTo(args[1]));
        });
        wrap(XMLHttpRequest.prototype, "send", (original, xhr, args) => {
            const work = requests.get(xhr) ?? {};
            apply(original, xhr, args);
            if (xhr.readyState === xhr.OPENED) {
                begin(work);
                xhr.addEventListener("loadend", () => {
                    // A handler may have sent the next request already.
                    if (xhr.readyState !== xhr.OPENED) {
                        pending.delete(work);
                    }
                });
            }
        });
    }

    function watchPromises(owner, names) {
        for (const name of names) {
            wrap(owner, name, (original, self, args) => countPromise(apply(original, self, args), {}));
        }
    }

    // Nobody may be listening at the other end, so a message counts as a change and not as pending.
    function watchMessages() {
        wrap(MessagePort.prototype, "postMessage", (original, port, args) => {
            apply(original, port, args);
            noteChange();
        });
        addEventListener("message", noteChange);
    }

    // What a worker does cannot be seen from here, so it is pending from its start, or a message, until it answers.
    function watchWorkers() {
        wrap(Worker.prototype, "postMessage", (original, worker, args) => {
            apply(original, worker, args);
            begin(worker);
        });
        wrap(Worker.prototype, "terminate", (original, worker, args) => {
            apply(original, worker, args);
            pending.delete(worker);
        });
        window.Worker = new Proxy(Worker, {
            construct(original, args, subclass) {
                const worker = construct(original, args, subclass);
                begin(worker);
                worker.addEventListener("message", () => pending.delete(worker));
                worker.addEventListener("error", () => pending.delete(worker));
                return worker;
            },
        });
    }

    // Both `await` and `then` look up a promise's constructor, so this sees every promise that the page waits for.
    function watchAwaits() {
        const settled = () => { awaited--; steps++; };
        defineProperty(Promise.prototype, "constructor", {
            get() {
                if (!knownPromises.has(this)) {
                    knownPromises.add(this);
                    try {
                        apply(then, this, [settled, settled]);
                        awaited++;
                    } catch {
                        // It is a prototype, and no promise.
                    }
                }
                return Promise;
            },
            set(value) {
                openEnded ||= this === Promise.prototype;
                defineProperty(this, "constructor", { value, writable: true, configurable: true });
            },
        });
    }

    function watchOpenEnded() {
        for (const name of OPEN_ENDED_CLASSES.filter(name => window[name])) {
            window[name] = new Proxy(window[name], {
                construct(original, args, subclass) {
                    openEnded = true;
                    return construct(original, args, subclass);
                },
            });
        }
        for (const [owner, names] of OPEN_ENDED_METHODS) {
            for (const name of names) {
                wrap(owner, name, (original, self, args) => {
                    openEnded = true;
                    return apply(original, self, args);
                });
            }
        }
        window.navigation?.addEventListener("navigate", event => {
            openEnded ||= !event.destination.sameDocument;
        });
    }

    function watchElements() {
        for (const observer of [IntersectionObserver, ResizeObserver]) {
            wrap(observer.prototype, "observe", (original, self, args) => {
                apply(original, self, args);
                steps++;
            });
        }
        wrap(Element.prototype, "attachShadow", (original, element, args) => {
            const root = apply(original, element, args);
            shadowRoots.push(root);
            return root;
        });
        for (const type of ["load", "error"]) {
            document.addEventListener(type, noteLoaded, { capture: true });
        }
    }

    function noteLoaded({ target }) {
        steps++;
        if (target.localName === "script") {
            scriptsRun.push(target.src);
        }
    }

    function isLively() {
        const roots = [document, ...shadowRoots];
        const animations = roots.flatMap(root => root.getAnimations());
        const isAnimated = animations.some(animation => animation.playState === "running");
        return isAnimated || roots.some(root => root.querySelector(OPEN_ENDED_ELEMENTS));
    }

    function seemsIdle() {
        const isWaiting = pending.size > 0 || intervals.size > 0 || awaited > 0;
        return document.readyState === "complete" && !isWaiting && !openEnded;
    }

    function unwatched(promise) {
        knownPromises.add(promise);
        return promise;
    }

    function sleep(ms) {
        return unwatched(new Promise(resolve => setTimeout(resolve, ms)));
    }

    // Observers of size and visibility are called only after a frame. A page that is not drawn has none.
    function nextFrame(patienceMs) {
        return unwatched(new Promise(resolve => {
            requestAnimationFrame(() => setTimeout(resolve, 0, true));
            setTimeout(resolve, patienceMs, false);
        }));
    }

    // Waits up to `seconds` for the page to become idle.
    async function activity(seconds) {
        const due = now() + seconds * 1000;
        while (!seemsIdle() && now() < due) {
            await sleep(GLANCE_MS);
        }
        const stepsBefore = steps;
        const drawn = seemsIdle() && !isLively() && await nextFrame(seconds * 1000);
        await sleep(0); // lets the tasks that are due run first
        const work = [...pending];
        const report = {
            parsed: parsed || document.readyState === "complete",
            has_links: document.links.length > 0,
            busy: changed || work.length > 0,
            idle: drawn && steps === stepsBefore && seemsIdle() && !isLively(),
            steps,
            scripts_run: scriptsRun,
            unchanged_seconds: (now() - changedAt) / 1000,
            first_callback: work.some(each => each.firstCallback),
            first_requests: work.map(each => each.firstRequest).filter(url => url),
        };
        changed = false;
        return report;
    }

    watchTimers();
    watchScheduler("requestAnimationFrame", "cancelAnimationFrame");
    watchScheduler("requestIdleCallback", "cancelIdleCallback");
    watchFetch();
    watchXhr();
    watchPromises(Response.prototype, ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]);
    watchPromises(ReadableStreamDefaultReader.prototype, ["read"]);
    watchMessages();
    watchWorkers();
    watchAwaits();
    watchOpenEnded();
    watchElements();
    new MutationObserver(noteChange).observe(document, {
        childList: true,
        subtree: true,
        attributeFilter: ["href", "content", "rel"],
    });
    // This comes after deferred and module scripts, which readyState does not wait for.
    addEventListener("DOMContentLoaded", () => { parsed = true; }, { capture: true });
    defineProperty(window, "__crawlerActivity", { value: seconds => unwatched(activity(seconds)) });
})();
