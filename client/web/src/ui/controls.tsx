import type { Signal } from '@preact/signals'
import type { LucideIcon } from 'lucide-preact'
import type { ComponentChildren, RenderableProps } from 'preact'
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import { inBackground } from '../model/messages'
import { colorOf } from '../model/people'
import { useSending } from './hooks'

export const classes = (...names: unknown[]) => names.filter(Boolean).join(' ')

/** An icon that is not built again each time that its surroundings are drawn. */
export function Glyph({ icon: Icon }: { icon: LucideIcon }) {
  return useMemo(() => <Icon />, [Icon])
}

interface ButtonProps {
  label: string
  icon?: LucideIcon
  /** Shows the label beside the icon. */
  worded?: boolean
  keys?: string
  pressed?: boolean
  disabled?: boolean
  primary?: boolean
  /** While a promise is out the button waits, and a failure is shown. */
  run: () => unknown
}

export function Button({
  label,
  icon: Icon,
  worded = !Icon,
  keys,
  pressed,
  disabled,
  primary,
  run,
}: ButtonProps) {
  const [isBusy, setBusy] = useState(false)
  const click = (event: Event) => {
    event.stopPropagation()
    const result = run()
    if (!(result instanceof Promise)) return
    setBusy(true)
    inBackground(result.finally(() => setBusy(false)))
  }
  return (
    <button
      type="button"
      class={classes('button', worded && 'worded', primary && 'primary')}
      title={worded ? keys : keys ? `${label} (${keys})` : label}
      aria-label={label}
      aria-pressed={pressed}
      aria-busy={isBusy}
      disabled={disabled || isBusy}
      onClick={click}
    >
      {Icon && <Glyph icon={Icon} />}
      {worded && label}
      {worded && keys && <kbd>{keys}</kbd>}
    </button>
  )
}

/** A button that is pressed while a signal is on. */
export function Toggle({ of, ...props }: Omit<ButtonProps, 'run'> & { of: Signal<boolean> }) {
  return <Button {...props} pressed={of.value} run={() => (of.value = !of.value)} />
}

interface MenuProps {
  label: string
  icon: LucideIcon
  text?: string
  /** Whether it stays open after a click on one of its buttons. */
  stays?: boolean
  /** Opens to the left, for a button at the right edge. */
  leftward?: boolean
  children: ComponentChildren
}

export function Menu({ label, icon: Icon, text, stays, leftward, children }: MenuProps) {
  const [isOpen, setOpen] = useState(false)
  const element = useRef<HTMLDivElement>(null)
  useEffect(() => {
    const outside = ({ target }: Event) => element.current?.contains(target as Node) || setOpen(false)
    addEventListener('pointerdown', outside)
    return () => removeEventListener('pointerdown', outside)
  }, [])
  // One that opens at the foot of a panel would be out of sight.
  useLayoutEffect(
    () => void element.current?.querySelector('.popover')?.scrollIntoView({ block: 'nearest' }),
    [isOpen],
  )
  const escape = (event: KeyboardEvent) => {
    if (!isOpen || event.key !== 'Escape') return
    event.stopPropagation()
    setOpen(false)
  }
  const chosen = ({ target }: Event) =>
    !stays && (target as Element).closest('button') && setTimeout(setOpen, 0, false)
  return (
    <div class={classes('menu', leftward && 'leftward')} ref={element} onKeyDown={escape}>
      <button
        class={classes('button', text && 'worded')}
        title={label}
        aria-label={label}
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <Glyph icon={Icon} />
        {text}
      </button>
      {isOpen && (
        <div class="popover" onClickCapture={chosen}>
          {children}
        </div>
      )}
    </div>
  )
}

export function Avatar({ name }: { name: string }) {
  return (
    <span class="avatar" style={{ background: colorOf(name) }} title={name}>
      {name.split(/\s+/, 2).map((word) => [...word][0]?.toUpperCase())}
    </span>
  )
}

type EmptyProps = RenderableProps<{ icon?: LucideIcon; title: string }>

export function Empty({ icon: Icon, title, children }: EmptyProps) {
  return (
    <div class="empty">
      {Icon ? <Icon /> : <span class="spinner" />}
      <h2>{title}</h2>
      {children}
    </div>
  )
}

type SectionProps = RenderableProps<{ title: string; tools?: ComponentChildren }>

export function Section({ title, tools, children }: SectionProps) {
  return (
    <section class="section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {tools}
      </header>
      {children}
    </section>
  )
}

export interface PromptProps {
  label: string
  action: string
  isOptional?: boolean
  focuses?: boolean
  submit: (text: string) => Promise<unknown>
}

/** A line of text and its button. The text stays if sending it fails. */
export function Prompt({ label, action, isOptional, focuses, submit }: PromptProps) {
  const input = useRef<HTMLInputElement>(null)
  const { isBusy, error, send } = useSending()
  useLayoutEffect(() => void (focuses && input.current?.focus()), [])
  const onSubmit = (event: Event) => {
    event.preventDefault()
    const field = input.current!
    send(async () => {
      await submit(field.value.trim())
      field.value = ''
    })
  }
  return (
    <form class="prompt" onSubmit={onSubmit}>
      <input ref={input} aria-label={label} placeholder={label} required={!isOptional} autocomplete="off" />
      <button class="button worded primary" disabled={isBusy} aria-busy={isBusy}>
        {action}
      </button>
      {error && <Problem text={error} />}
    </form>
  )
}

export function Problem({ text }: { text: string }) {
  return (
    <p class="problem" role="alert">
      {text}
    </p>
  )
}

interface SelectProps {
  label: string
  value?: string
  options: readonly string[]
  title?: (option: string) => string
  choose: (option: string) => unknown
}

export function Select({ label, value, options, title = String, choose }: SelectProps) {
  return (
    <select aria-label={label} value={value} onChange={(event) => choose(event.currentTarget.value)}>
      {options.map((option) => (
        <option key={option} value={option}>
          {title(option)}
        </option>
      ))}
    </select>
  )
}

export function Search({ label, onInput }: { label: string; onInput: (text: string) => void }) {
  const changed = (text: string) => onInput(text.trim().toLowerCase())
  return (
    <input
      class="search"
      type="search"
      aria-label={label}
      placeholder={label}
      onInput={(event) => changed(event.currentTarget.value)}
    />
  )
}
