// Search, with the patterns of krep's --focus, in any case: names with commas between, in which
// * is any text and a leading ! excludes. A word that is nobody's whole name is found anywhere.
/* exported parseSearch, judgeNames, describeSearch */
'use strict';

// C++ names have commas of their own, within brackets.
function splitAtCommas(text) {
  const words = [''];
  let depth = 0;
  for (let i = 0; i < text.length; i++) {
    if ('<('.includes(text[i]) && /[>)]/.test(text.slice(i))) depth++;
    else if ('>)'.includes(text[i]) && depth) depth--;
    if (text[i] === ',' && !depth) words.push('');
    else words[words.length - 1] += text[i];
  }
  return words.map((word) => word.trim()).filter((word) => word && word !== '!');
}

function parseSearch(text, allNames) {
  return splitAtCommas(text.toLowerCase()).map((word) => {
    const excludes = word.startsWith('!');
    const name = word.slice(Number(excludes));
    const isWhole = name.includes('*') ||
      allNames.some((other) => other.length === name.length && other.toLowerCase() === name);
    return { excludes, parts: (isWhole ? name : `*${name}*`).split('*') };
  });
}

function fitsParts(parts, name) {
  const last = parts[parts.length - 1];
  if (parts.length === 1) return name === last;
  if (!name.startsWith(parts[0])) return false;
  let at = parts[0].length;
  for (let i = 1; i < parts.length - 1; i++) {
    at = name.indexOf(parts[i], at);
    if (at < 0) return false;
    at += parts[i].length;
  }
  return name.length - last.length >= at && name.endsWith(last);
}

// Whether the search finds something that goes by those names. Only exclusions find all else.
function judgeNames(patterns, names) {
  let found = patterns.length > 0 && patterns.every((pattern) => pattern.excludes);
  for (const name of names) {
    const lower = name.toLowerCase();
    for (const pattern of patterns) {
      if (!fitsParts(pattern.parts, lower)) continue;
      if (pattern.excludes) return false;
      found = true;
    }
  }
  return found;
}

function describeSearch(patterns) {
  return patterns.map(({ excludes, parts }) => (excludes ? '!' : '') + parts.join('*')).join(',');
}
