// Text that is cut off or overlaps in a figure, numbers that need scrolling, and broken words.
() => {
  const seen = (selector) => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls"] : [];
  for (const svg of seen("figure svg")) {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map(e => [e.textContent, e.getBoundingClientRect()]);
    texts.forEach(([text, one], at) => {
      if (one.left < frame.left - 1 || one.right > frame.right + 1) faults.push(`cut: ${text}`);
      if (text && one.height < 11) faults.push(`tiny: ${text}`);
      for (const [other, two] of texts.slice(at + 1)) {
        const across = Math.min(one.right, two.right) - Math.max(one.left, two.left);
        const down = Math.min(one.bottom, two.bottom) - Math.max(one.top, two.top);
        if (across > 0 && down > 4) faults.push(`overlap: ${text}, ${other}`);
      }
    });
  }
  for (const box of seen(".scroll, .matrices, td"))
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`hidden: ${box.innerText.slice(0, 60)}`);
  for (const {firstChild: text} of seen("h1, h3, .facts b, td > span, .query li > [lang]")) {
    for (const word of text?.data.matchAll(/[A-Za-z0-9.,]{2,16}/g) ?? []) {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) faults.push(`broken: ${word[0]}`);
    }
  }
  return faults;
}
