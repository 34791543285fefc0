import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'
import type { Declaration } from '../../api/types'
import type { Editor } from '../../model/editor'
import { errorText } from '../../model/messages'
import '../../styles/inspector.css'
import { Problem, classes } from '../controls'
import { type Binding, selectionOf } from './binding'
import { Control } from './control'

interface Props {
  editor: Editor
  field: Declaration
  binding: Omit<Binding, 'refuse'>
  /** Where the section already says the rest of the label. */
  shownLabel?: string
  isOverridden?: boolean
  /** Buttons beside the label. */
  tools?: ComponentChildren
  /** The mark at the end of the row. */
  mark?: ComponentChildren
  /** The author has begun to type. */
  onInput?: () => void
}

/** A label and its control, and below them why the last value was not taken. */
export function Row({ editor, field, binding, shownLabel, isOverridden, tools, mark, onInput }: Props) {
  const { label } = binding
  const owners = selectionOf(binding)
  const [problem, setProblem] = useState<{ owners: string; text: string }>()
  const refuse = (error: unknown) => setProblem({ owners, text: errorText(error) })
  const change: Binding['change'] = (make, isPreview) => {
    setProblem(undefined)
    try {
      binding.change(make, isPreview)
    } catch (error) {
      binding.cancel()
      refuse(error)
    }
  }
  return (
    <div class={classes('field', isOverridden && 'overridden')} role="group" aria-label={`${label} field`}>
      <span class="label" title={field.about ? `${label}: ${field.about}` : label}>
        <span class="words">{shownLabel ?? label}</span>
        {tools}
      </span>
      <div class="control" onInputCapture={onInput} onFocusOut={binding.cancel}>
        <Control editor={editor} field={field} binding={{ ...binding, change, refuse }} />
      </div>
      {mark}
      {problem?.owners === owners && <Problem text={problem.text} />}
    </div>
  )
}
