// What the world tools' panels share.

import type { Signal } from '@preact/signals'
import * as icons from 'lucide-preact'
import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'
import type { Declaration, Id } from '../../api/types'
import { removeAll } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { fieldsOf } from '../../model/fields'
import { RADII } from '../../model/tool-state'
import { count } from '../../model/messages'
import { formatNumber } from '../../model/numbers'
import { importAssets } from '../../model/transfer'
import type { BrushTool } from '../../viewport/tools/brush'
import { Button, Section } from '../controls'
import { chooseFile } from '../files'
import { useImage } from '../hooks'
import { FieldRow, useSubject } from '../inspector/field'
import { titled } from '../inspector/inputs'
import { Setting } from '../inspector/setting'

const STROKES_PAGE = 5
const FRACTION = { type: 'number', min: 0, max: 1, hint: 'slider', default: 1 }

export interface Props {
  editor: Editor
}

/** Some fields of one object, each with its label if that is not its name. */
export function Fields({ editor, id, names }: Props & { id: Id; names: (string | [string, string])[] }) {
  const { subject } = useSubject(editor, [id])
  const declared = new Map(fieldsOf(editor.session.schema, subject.objects[0]!.kind))
  return names.map((entry) => {
    const [name, label] = typeof entry === 'string' ? [entry, titled(entry)] : entry
    const field = declared.get(name)
    const among = field?.kind === 'layer' ? editor.toolState.members('layer') : undefined
    return (
      field && (
        <FieldRow key={id + name} subject={subject} path={name} label={label} field={{ ...field, among }} />
      )
    )
  })
}

type SignalSettingProps<Value> = Props & { label: string; field: Declaration; of: Signal<Value> }

export function SignalSetting<Value>({ of, ...rest }: SignalSettingProps<Value>) {
  return <Setting {...rest} value={of.value} set={(value) => (of.value = value)} />
}

interface ModesProps<Mode> {
  of: Signal<Mode>
  modes: [Mode, string, icons.LucideIcon][]
  hint: string
}

export function Modes<Mode>({ of, modes, hint }: ModesProps<Mode>) {
  return (
    <>
      <div class="modes">
        {modes.map(([mode, label, icon]) => (
          <Button
            key={label}
            {...{ label, icon }}
            worded
            pressed={of.value === mode}
            run={() => (of.value = mode)}
          />
        ))}
      </div>
      <p class="note">{hint}</p>
    </>
  )
}

export function Brush({ editor, tool, children }: Props & { tool: BrushTool; children?: ComponentChildren }) {
  const { toolState, level, session } = editor
  const { radius, strength, falloff, angle, image } = toolState.brushes[tool]
  void level.assetVersion.value
  const hash = level.get(image.value)?.image
  const picture = useImage(session, hash)
  const upload = () =>
    chooseFile(async (file) => {
      const [asset] = await importAssets(editor, [file])
      if (level.get(asset)?.kind === 'texture') image.value = asset
    })
  return (
    <Section title="Brush" tools={<Button label="Brush from an image" icon={icons.ImagePlus} run={upload} />}>
      {tool === 'sculpt' ? (
        <Modes
          of={toolState.sculptMode}
          modes={[
            ['raise', 'Raise', icons.ArrowUpFromLine],
            ['lower', 'Lower', icons.ArrowDownToLine],
            ['smooth', 'Smooth', icons.Waves],
            ['flatten', 'Flatten', icons.Minus],
          ]}
          hint="Shift does the opposite, and Ctrl smooths. [ and ] change the radius."
        />
      ) : (
        <Modes
          of={toolState.erases}
          modes={[
            [false, 'Paint', icons.Paintbrush],
            [true, 'Erase', icons.Eraser],
          ]}
          hint="Shift does the opposite. [ and ] change the radius."
        />
      )}
      <SignalSetting
        editor={editor}
        label="Radius"
        of={radius}
        field={{ type: 'number', ...RADII, unit: 'metres', hint: 'logarithmic', default: 10 }}
      />
      <SignalSetting editor={editor} label="Strength" of={strength} field={FRACTION} />
      {!hash && (
        <SignalSetting
          editor={editor}
          label="Falloff"
          of={falloff}
          field={{ ...FRACTION, about: 'The share of the radius over which the effect fades.' }}
        />
      )}
      {children}
      <Setting
        editor={editor}
        label="Image"
        value={hash && image.value}
        set={(id) => (image.value = id)}
        field={{
          type: 'reference',
          kind: 'texture',
          about: 'Stamped in place of the round brush. White has the full effect.',
        }}
      />
      {hash && (
        <SignalSetting
          editor={editor}
          label="Angle"
          of={angle}
          field={{ type: 'number', unit: 'radians', default: 0 }}
        />
      )}
      {hash && picture && (
        <img class="stamp" src={picture} alt="The brush" style={{ rotate: `${-angle.value}rad` }} />
      )}
    </Section>
  )
}

interface ListProps extends Props {
  label: string
  ids: readonly Id[]
  chosen?: Id
  choose: (id: Id) => void
  /** What stands before and after each name. */
  before?: (id: Id) => ComponentChildren
  after?: (id: Id) => ComponentChildren
  title?: (id: Id) => string
  remove?: (id: Id) => void
}

export function List({ editor, label, ids, chosen, choose, before, after, ...rest }: ListProps) {
  const { title = (id) => editor.level.title(id), remove = (id) => removeAll(editor, [id]) } = rest
  return (
    <ul class="choices" aria-label={label}>
      {ids.map((id) => (
        <li key={id} aria-current={id === chosen}>
          <button class="choice" aria-label={title(id)} onClick={() => choose(id)}>
            {before?.(id)}
            <span class="name">{title(id)}</span>
          </button>
          {after?.(id)}
          <Button label={`Remove ${title(id)}`} icon={icons.X} run={() => remove(id)} />
        </li>
      ))}
    </ul>
  )
}

/** The latest strokes in a terrain or a scatter. Any of them can be changed or taken out, whatever came after. */
export function Strokes({ editor, parent }: Props & { parent: Id }) {
  const { level } = editor
  const [limit, setLimit] = useState(STROKES_PAGE)
  void level.version.value
  const all = level.members(parent, 'stroke')
  const chosen = editor
    .selected()
    .find((id) => level.get(id)?.kind === 'stroke' && level.get(id)?.parent === parent)
  const title = (id: Id) => {
    const stroke = level.get(id) as { tool?: string; radius?: number; layer?: Id }
    const { tool = 'paint', radius = 5, layer } = stroke
    return `${titled(tool)}${layer ? ` ${level.title(layer)}` : ''} · ${formatNumber(radius)} m`
  }
  const hasHeight = ['raise', 'lower', 'flatten'].includes(level.get(chosen)?.tool as string)
  if (all.length === 0) return null
  return (
    <Section title={count(all.length, 'stroke')}>
      <List
        {...{ editor, chosen, title }}
        label="Strokes"
        ids={all.slice(-limit).reverse()}
        choose={(id) => editor.select(id === chosen ? [] : [id])}
      />
      {all.length > limit && (
        <Button label="Show earlier strokes" run={() => setLimit(limit + 10 * STROKES_PAGE)} />
      )}
      {chosen && (
        <Fields
          editor={editor}
          id={chosen}
          names={[
            ['radius', 'Stroke radius'],
            ['strength', 'Stroke strength'],
            ...(hasHeight ? [['height', 'Stroke height'] as [string, string]] : []),
          ]}
        />
      )}
    </Section>
  )
}
