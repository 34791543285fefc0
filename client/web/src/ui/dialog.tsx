import { X } from 'lucide-preact'
import { type ComponentChildren, render } from 'preact'
import { Button, Prompt, type PromptProps } from './controls'
import '../styles/dialog.css'

/** Shows a dialog until it is answered or closed. It outlives the menu that it is opened from. */
export function ask<Answer>(title: string, body: (answer: (answer?: Answer) => void) => ComponentChildren) {
  const dialog = Object.assign(document.createElement('dialog'), { className: 'question', ariaLabel: title })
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
          <Button label="Cancel" icon={X} worded run={() => answer()} />
        </div>
      </>
    )
    render(content, document.body.appendChild(dialog))
    dialog.showModal()
  })
}

/** Asks for a line of text, and closes once `submit` has taken it. */
export function askForText<Answer>(
  title: string,
  text: string,
  prompt: Omit<PromptProps, 'submit'>,
  submit: (typed: string) => Answer | Promise<Answer>,
) {
  return ask<Answer>(title, (answer) => (
    <>
      <p>{text}</p>
      <Prompt {...prompt} submit={async (typed) => answer(await submit(typed))} />
    </>
  ))
}
