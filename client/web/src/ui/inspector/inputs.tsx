// The controls for text and for choices.

import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { showError } from '../../model/messages'
import { type Binding, MIXED, common } from './binding'

/** A name from the schema, as a label: `base_color_uv` is "Base color UV". */
export function titled(name: string): string {
  const words = name.replaceAll('_', ' ').replace(/\b(uv|u|v)$/, (letters) => letters.toUpperCase())
  return words.charAt(0).toUpperCase() + words.slice(1)
}

interface TextProps {
  label: string
  text: string
  placeholder?: string
  isReadOnly?: boolean
  focuses?: boolean
  /** It throws to turn the text down. */
  commit: (text: string) => void
  left?: () => void
}

/** What is being typed stays, whatever colleagues do meanwhile. Enter or leaving commits, and Escape does not. */
export function TextInput({ label, text, placeholder, isReadOnly, focuses, commit, left }: TextProps) {
  const draft = useRef<string | undefined>(undefined)
  const [, redraw] = useState({})
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => void (focuses && input.current?.focus()), [])
  // The focus selects the text, and Safari would undo that when the click that gave the focus ends.
  const hadFocus = useRef(false)
  const type = (typed: string) => {
    draft.current = typed
    redraw({})
  }
  const finish = () => {
    try {
      if (draft.current !== undefined) commit(draft.current)
    } catch (error) {
      showError(error)
    }
    draft.current = undefined
    redraw({})
    left?.()
  }
  const key = ({ key, isComposing }: KeyboardEvent) => {
    if (key === 'Escape') draft.current = undefined
    if (!isComposing && (key === 'Escape' || key === 'Enter')) input.current?.blur()
  }
  return (
    <input
      ref={input}
      aria-label={label}
      value={draft.current ?? text}
      placeholder={placeholder}
      readOnly={isReadOnly}
      spellcheck={false}
      data-untouched={draft.current === undefined}
      onFocus={(event) => event.currentTarget.select()}
      onPointerDown={(event) => (hadFocus.current = event.currentTarget === document.activeElement)}
      onMouseUp={(event) => hadFocus.current || event.preventDefault()}
      onInput={(event) => type(event.currentTarget.value)}
      onKeyDown={key}
      onBlur={finish}
    />
  )
}

interface TypedProps<Value> {
  binding: Binding<Value>
  format: (value: Value) => string
  /** It throws to turn the text down. */
  parse: (text: string) => Value | null
  /** Shown while there is no value. */
  placeholder?: string
}

export function Typed<Value>({ binding, format, parse, placeholder = 'None' }: TypedProps<Value>) {
  const texts = binding.values.map((value) => (value === undefined ? '' : format(value)))
  const text = common(texts)
  const commit = (typed: string) => {
    try {
      const value = parse(typed)
      binding.change(() => value)
    } catch (error) {
      binding.refuse(error)
    }
  }
  return (
    <TextInput
      label={binding.label}
      isReadOnly={binding.isReadOnly}
      text={text ?? ''}
      placeholder={text === undefined ? MIXED : placeholder}
      commit={commit}
    />
  )
}

interface ChoiceProps {
  binding: Binding<string>
  options: () => string[]
  title: (option: string) => string
}

export function Choice({ binding, options, title }: ChoiceProps) {
  // A level may have thousands of assets, so they are listed only once the list is wanted.
  const [isWanted, setWanted] = useState(false)
  const value = common(binding.values.map((value) => value ?? ''))
  if (binding.isReadOnly)
    return <input aria-label={binding.label} readOnly value={value === undefined ? MIXED : title(value)} />
  const want = () => setWanted(true)
  const listed = new Set([...(isWanted ? options() : []), value ?? MIXED])
  const choose = (select: HTMLSelectElement) => {
    const chosen = select.value
    // It shows the choice once that has been taken.
    select.value = value ?? MIXED
    if (chosen !== MIXED) binding.change(() => chosen || null)
  }
  return (
    <select
      aria-label={binding.label}
      title={value === undefined ? MIXED : title(value)}
      value={value ?? MIXED}
      onPointerEnter={want}
      onFocus={want}
      onChange={(event) => choose(event.currentTarget)}
    >
      {Array.from(listed, (option) => (
        <option key={option} value={option}>
          {option === MIXED ? MIXED : title(option)}
        </option>
      ))}
    </select>
  )
}

export function Checkbox({ binding }: { binding: Binding }) {
  const checked = common(binding.values.map(Boolean))
  return (
    <input
      type="checkbox"
      aria-label={binding.label}
      checked={checked ?? false}
      indeterminate={checked === undefined}
      disabled={binding.isReadOnly}
      onChange={() => binding.change(() => !checked)}
    />
  )
}
