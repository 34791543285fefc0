import { batch, signal } from '@preact/signals'
import { same } from '../api/json'
import type { Fields, Id, Schema } from '../api/types'
import { PredictedLevel } from './predicted-level'
import { Level, type Update } from './level'
import type { Outbox, QueuedEdit } from './outbox'
import { Prediction, after, isDisplaced } from './prediction'

/** Some objects as the page showed them when a drag or some typing began. */
export interface Seen {
  base: number
  objects: ReadonlyMap<Id, Fields>
}

/**
 * The level as the server has it, and as the page shows it. Edits that have had to wait are predicted in full.
 * One that has just left will be answered in a moment, so it shows only on the objects that it names.
 */
export class Mirror {
  readonly level = new Level()
  readonly revision = signal(0)
  /** It is behind `revision` while the page does not follow the present. */
  shownRevision = 0
  schema: Schema = { kinds: {} }
  confirmed = new Map<Id, Update>()
  /** Edits that another tab has landed while this one was offline. They show until it has caught up. */
  landedElsewhere: QueuedEdit[] = []
  private prediction?: Prediction
  /** What the server has changed since the prediction was made. */
  private readonly unpredicted = new Set<Id>()
  /** While the page shows the past: the objects that may differ from the present. */
  private stale?: Set<Id>
  /** While the page is held as it is: the objects that have changed meanwhile. */
  private missed?: Set<Id>

  constructor(private readonly outbox: Outbox) {}

  /** Takes a whole level in the place of the one that it has. */
  replace(schema: Schema, objects: Map<Id, Update>, revision: number) {
    const old = this.confirmed
    const changed = [...old.keys()].filter((id) => !objects.has(id))
    for (const [id, update] of objects) if (!old.has(id) || !same(old.get(id), update)) changed.push(id)
    const ids = changed.concat(this.previewed())
    this.schema = schema
    this.confirmed = objects
    this.landedElsewhere = []
    this.prediction = undefined
    this.predict(ids, revision)
  }

  receive(updates: Update[], revision: number) {
    const predicted = this.prediction?.predicted.updates
    let isRearranged = false
    for (const update of updates) {
      const { id, object } = update
      if (predicted) {
        const before = this.confirmed.get(id)?.object
        // With a predicted parent, this one could make a cycle.
        isRearranged ||= !predicted.has(id) && object !== undefined && object.parent !== before?.parent
        this.unpredicted.add(id)
      }
      if (object) this.confirmed.set(id, update)
      else this.confirmed.delete(id)
    }
    const ids = updates.map(({ id }) => id)
    if (isRearranged) this.predict(ids, revision)
    else this.refresh(ids, revision)
  }

  /** Shows an edit that has been added to the outbox. Gives what it makes, if it waits and that can be told. */
  show(added: QueuedEdit): Id[] | undefined {
    if (!added.hasWaited) return void this.refresh(targetsOf([added]))
    this.prediction ??= this.newPrediction()
    const created = this.prediction.add(added.edit)
    this.refresh(this.takePredicted())
    return created
  }

  /** Stops showing an edit that has left the outbox. One that has landed is in the prediction and the level alike. */
  hide(gone: QueuedEdit, hasLanded: boolean) {
    const othersWait = this.outbox.entries.peek().some(({ hasWaited }) => hasWaited)
    if (hasLanded && othersWait) this.refresh(targetsOf([gone]))
    else this.predict(targetsOf([gone]))
  }

  /** Works out afresh what the waiting edits will do, and shows that along with `ids`. */
  predict(ids: Id[] = [], revision = this.revision.peek()) {
    const waiting = [...this.landedElsewhere, ...this.outbox.entries.peek().filter((it) => it.hasWaited)]
    this.prediction?.predicted.reset(this.unpredicted)
    this.prediction?.displaced.clear()
    this.unpredicted.clear()
    if (waiting.length > 0) this.prediction ??= this.newPrediction()
    for (const { edit } of waiting) this.prediction!.add(edit)
    const changed = this.takePredicted()
    if (waiting.length === 0) this.prediction = undefined
    this.refresh(ids.concat(changed), revision)
  }

  private newPrediction(): Prediction {
    return new Prediction(new PredictedLevel(this.confirmed, this.schema))
  }

  /** The objects whose prediction has changed. */
  private takePredicted(): Id[] {
    if (!this.prediction) return []
    const { predicted } = this.prediction
    predicted.resolve()
    const ids = [...predicted.touched]
    predicted.touched.clear()
    return ids
  }

  /** The objects that may show otherwise than the server has them. */
  private previewed(): Id[] {
    return targetsOf(this.outbox.entries.peek()).concat([
      ...(this.prediction?.predicted.updates.keys() ?? []),
    ])
  }

  /** Shows these objects as the server has them, with the waiting edits laid over. */
  refresh(ids: Id[], revision = this.revision.peek()) {
    batch(() => {
      this.revision.value = revision
      const later = this.stale ?? this.missed
      if (later) return ids.forEach((id) => later.add(id))
      this.shownRevision = revision
      const isPlain = !this.prediction && this.outbox.entries.peek().length === 0
      this.level.apply(isPlain ? ids.map((id) => this.confirmed.get(id) ?? { id }) : this.withEdits(ids))
    })
  }

  private withEdits(ids: Id[]): Update[] {
    const { prediction, outbox } = this
    const updates = new Map<Id, Update>()
    for (const id of ids) {
      updates.set(id, prediction?.predicted.updates.get(id) ?? this.confirmed.get(id) ?? { id })
      if (prediction?.displaced.has(id)) outbox.displaced.add(id)
      else outbox.displaced.delete(id)
    }
    for (const { edit, targets } of outbox.entries.peek().filter(({ hasWaited }) => !hasWaited)) {
      targets.forEach((id, index) => {
        const [command, update] = [edit.commands[index]!, id && updates.get(id)]
        if (!id || !update) return
        const isStuck = isDisplaced(command, update.object)
        if (isStuck) outbox.displaced.add(id)
        // It is a copy, so that the views hear when the node can be moved again.
        updates.set(id, {
          ...update,
          object: isStuck ? { ...update.object! } : after(command, update.object),
        })
      })
    }
    return [...updates.values()]
  }

  /** Notes what the page shows now, for an edit that will be made later. */
  seen(ids: Iterable<Id>): Seen {
    const objects = new Map<Id, Fields>()
    for (const id of ids) if (this.level.get(id)) objects.set(id, this.level.get(id)!)
    return { base: this.shownRevision, objects }
  }

  /** Stops following the present. Gives the revision that the page then shows. */
  freeze(): number {
    this.stale = new Set()
    this.showPast(this.previewed().map((id) => this.confirmed.get(id) ?? { id }))
    return this.revision.peek()
  }

  showPast(updates: Update[]) {
    updates.forEach(({ id }) => this.stale?.add(id))
    this.level.apply(updates)
  }

  thaw() {
    const stale = [...(this.stale ?? [])]
    this.stale = undefined
    this.refresh(stale)
  }

  /** Keeps the shown level as it is, whatever lands, until what this gives is called. */
  hold(): () => void {
    const missed = (this.missed = new Set<Id>())
    return () => {
      this.missed = undefined
      this.refresh([...missed])
    }
  }
}

function targetsOf(entries: readonly QueuedEdit[]): Id[] {
  return entries.flatMap(({ targets }) => targets.filter((id) => id !== null))
}
