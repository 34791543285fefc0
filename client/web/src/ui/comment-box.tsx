import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Client } from '../api/client'
import { Avatar, Problem } from './controls'
import { useLoaded, useSending } from './hooks'
import '../styles/comments.css'

const OFFERED = 6
/** The `@` that the caret follows, unless it is in a mail address, and what has been typed of the name. */
const MENTION = /(?<![A-Za-z0-9_])[@＠]([^@＠\n]{0,64})$/u

const fold = (text: string) => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase()

interface Props {
  /** The level's, for the names that can be mentioned. */
  api: Client
  label: string
  action: string
  text: string
  onText: (text: string) => void
  /** It takes the keyboard whenever this becomes another truthy value. */
  focusKey?: unknown
  submit: (text: string) => Promise<unknown>
}

/** A box for a comment, which completes `@name`. Its owner keeps the text. */
export function CommentBox({ api, label, action, text, onText, focusKey, submit }: Props) {
  const [field, listId] = [useRef<HTMLTextAreaElement>(null), useId()]
  const { isBusy, error, send } = useSending()
  /** Where the caret is, while names are offered. */
  const [caret, setCaret] = useState<number>()
  const [choice, setChoice] = useState(0)
  const typed = caret === undefined ? undefined : MENTION.exec(text.slice(0, caret))?.[1]
  const isNaming = typed !== undefined
  const people = useLoaded(async () => (isNaming ? api.json<string[]>('/people') : []), [isNaming]).value
  const fits = (name: string) => isNaming && ` ${fold(name)}`.includes(` ${fold(typed)}`)
  const names = (people ?? []).filter(fits).slice(0, OFFERED)

  useLayoutEffect(() => {
    if (!focusKey) return
    field.current!.focus()
    field.current!.setSelectionRange(text.length, text.length)
  }, [focusKey])

  const complete = (name: string) => {
    field.current!.setRangeText(`${name} `, caret! - typed!.length, caret!, 'end')
    onText(field.current!.value)
    setCaret(undefined)
  }
  const post = () => {
    field.current!.focus()
    if (!isBusy && field.current!.value.trim()) send(() => submit(field.current!.value))
  }
  const onKeyDown = (event: KeyboardEvent) => {
    const { key } = event
    const name = names[choice]
    if (event.isComposing) return
    if (name && (key === 'Enter' || key === 'Tab')) complete(name)
    else if (name && key === 'ArrowDown') setChoice((choice + 1) % names.length)
    else if (name && key === 'ArrowUp') setChoice((choice + names.length - 1) % names.length)
    else if (name && key === 'Escape') setCaret(undefined)
    else if (key === 'Escape') field.current!.blur()
    else if (key === 'Enter' && !event.shiftKey) post()
    else return void (/^(Arrow|Home|End)/.test(key) && setCaret(undefined))
    event.preventDefault()
  }
  const onInput = () => {
    onText(field.current!.value)
    setCaret(field.current!.selectionStart)
    setChoice(0)
  }
  return (
    <div class="comment-box">
      <textarea
        ref={field}
        rows={1}
        value={text}
        aria-label={label}
        aria-autocomplete="list"
        aria-controls={names.length > 0 ? listId : undefined}
        aria-activedescendant={names.length > 0 ? `${listId}-${choice}` : undefined}
        placeholder={`${label}, or @ to tell someone`}
        onInput={onInput}
        onKeyDown={onKeyDown}
        onPointerDown={() => setCaret(undefined)}
        onBlur={() => setCaret(undefined)}
      />
      <button class="button worded primary" aria-busy={isBusy} onClick={post}>
        {action}
      </button>
      {names.length > 0 && (
        <ul id={listId} role="listbox" aria-label="People" onMouseDown={(event) => event.preventDefault()}>
          {names.map((name, index) => (
            <li
              key={name}
              id={`${listId}-${index}`}
              role="option"
              aria-label={name}
              aria-selected={index === choice}
              onClick={() => complete(name)}
            >
              <Avatar name={name} /> {name}
            </li>
          ))}
        </ul>
      )}
      {error && <Problem text={error} />}
    </div>
  )
}
