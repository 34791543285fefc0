// Dialogs that ask what a heightmap does not say.

import * as icons from 'lucide-preact'
import type { Questions } from '../../model/heightmap'
import { count } from '../../model/messages'
import { Button } from '../controls'
import { ask, askForText } from '../dialog'

function parseRange(text: string): [number, number] {
  const range = text.split(',').map((part) => (part.trim() ? Number(part) : NaN))
  if (range.length === 2 && range.every(Number.isFinite)) return [range[0]!, range[1]!]
  throw new Error('Type two numbers with a comma between, such as 0,100.')
}

const askAboutStrokes = (text: string) =>
  ask<boolean>('Keep the strokes?', (answer) => (
    <>
      <p>{text}</p>
      <div class="buttons">
        <Button label="Keep them" icon={icons.Check} worded run={() => answer(false)} />
        <Button label="Remove them" icon={icons.Trash2} worded run={() => answer(true)} />
      </div>
    </>
  ))

export const QUESTIONS: Questions = {
  range: (file, exported) =>
    askForText(
      'How high is it?',
      `“${file.name}” does not say which heights its black and white stand for.` +
        (exported ? ` An export of this terrain has ${exported.join(',')} now.` : ''),
      { label: 'Black and white in metres, such as 0,100', action: 'Import' },
      parseRange,
    ),
  includesStrokes: (file, strokes) =>
    askAboutStrokes(
      `“${file.name}” does not say whether its heights include the terrain’s ` +
        `${count(strokes, 'sculpting stroke')}. If they do, remove the strokes, or they apply twice.`,
    ),
  replacesStrokes: (file, strokes) =>
    askAboutStrokes(
      `“${file.name}” is an export of a state of this terrain that cannot be found in this level, such as ` +
        `another branch’s, so it may replace later work. The terrain has ${count(strokes, 'sculpting stroke')}.`,
    ),
}
