// Dialogs that ask what a heightmap does not say.

import * as icons from 'lucide-preact'
import { type ComponentChildren, render } from 'preact'
import type { Questions } from '../../model/heightmap'
import { count } from '../../model/messages'
import { Button, Prompt } from '../controls'

/** Shows a dialog until it is answered or closed. It outlives the menu that it is opened from. */
function ask<Answer>(title: string, body: (answer: (answer?: Answer) => void) => ComponentChildren) {
  const dialog = Object.assign(document.createElement('dialog'), { className: 'help', ariaLabel: title })
  // The editor's shortcuts must not act on what is behind it.
  dialog.onkeydown = (event) => event.stopPropagation()
  return new Promise<Answer | undefined>((resolve) => {
    const answer = (answer?: Answer) => {
      resolve(answer)
      render(null, dialog)
      dialog.remove()
    }
    dialog.onclose = () => answer()
    const content = (
      <>
        <h2>{title}</h2>
        {body(answer)}
        <div class="buttons">
          <Button label="Cancel" icon={icons.X} worded run={() => answer()} />
        </div>
      </>
    )
    render(content, document.body.appendChild(dialog))
    dialog.showModal()
  })
}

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
    ask<[number, number]>('How high is it?', (answer) => (
      <>
        <p>
          “{file.name}” does not say which heights its black and white stand for.
          {exported && ` An export of this terrain has ${exported.join(',')} now.`}
        </p>
        <Prompt
          label="Black and white in metres, such as 0,100"
          action="Import"
          submit={(text) => Promise.resolve(answer(parseRange(text)))}
        />
      </>
    )),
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
