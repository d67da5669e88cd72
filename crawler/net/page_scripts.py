"""The JavaScript that the crawler runs in a page."""

# Runs before the page's own scripts. It notes their shadow roots, closed ones too, and the timers that may yet fill it.
INSTRUMENT = """{
    const LONGEST_AWAITED_TIMER = 3000;
    const roots = new Map();
    const timers = new Set();
    window[Symbol.for('crawler')] = {roots, timers};

    const {attachShadow} = Element.prototype;
    Element.prototype.attachShadow = function (options) {
        const root = attachShadow.call(this, options);
        roots.set(this, root);
        return root;
    };

    const {setTimeout, clearTimeout} = window;
    window.setTimeout = (callback, delay, ...args) => {
        const id = setTimeout(callback, delay, ...args);
        if (delay > 0 && delay <= LONGEST_AWAITED_TIMER) {
            timers.add(id);
            setTimeout(() => timers.delete(id), delay);
        }
        return id;
    };
    window.clearTimeout = id => {
        timers.delete(id);
        clearTimeout(id);
    };
}"""

# Returns the fields of a visit's _PageState, in their order.
MEASURE = """() => {
    const {roots, timers} = window[Symbol.for('crawler')];
    let elements = document.getElementsByTagName('*').length;
    let textLength = (document.body?.innerText ?? '').length;

    for (const root of roots.values()) {
        elements += root.querySelectorAll('*').length;
        for (const child of root.children) {
            if (child.localName != 'style') textLength += child.innerText?.length ?? 0;
        }
    }
    const isLoaded = document.readyState != 'loading';
    return [elements, textLength, isLoaded, timers.size];
}"""

# Returns the page's HTML with its shadow roots flattened, or null if that is too long.
SERIALISE = r"""([maxLength, url]) => {
    const {roots} = window[Symbol.for('crawler')];
    // The copy is made in a document without scripts, because moving a custom element would run its code again.
    const inert = document.implementation.createHTMLDocument('');

    const shownChildren = node => {
        if (node.localName == 'slot') {
            const assigned = node.assignedNodes?.() ?? [];
            if (assigned.length) return assigned;
        }
        return (roots.get(node) ?? node.shadowRoot ?? node).childNodes;
    };

    const copy = (node, parent) => {
        if (node.localName == 'noscript') return;
        const clone = parent.appendChild(inert.importNode(node, false));
        // The copy is UTF-8, but a query is sent in the encoding of its page.
        const isNonAsciiLink = node.localName == 'a' && /[^\0-\x7f]/.test(node.getAttribute('href'));
        if (isNonAsciiLink && node.search) clone.href = node.href;
        for (const child of shownChildren(node)) copy(child, clone);
    };

    inert.documentElement.remove();
    copy(document.documentElement, inert);
    if (location.href != url) {  // A router has moved the page, and its relative links with it.
        const base = inert.querySelector('base[href]') ?? inert.head?.appendChild(inert.createElement('base'));
        base?.setAttribute('href', document.baseURI);
    }
    const html = '<!doctype html>' + inert.documentElement.outerHTML;
    return html.length > maxLength ? null : html;
}"""
