import { Bell, Check, CheckCheck } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { Client } from '../api/client'
import { ROOT_URL } from '../api/root'
import type { InboxItem } from '../api/types'
import { readAddress } from '../model/address'
import { Inbox } from '../model/inbox'
import { inBackground } from '../model/messages'
import { formatTime } from '../model/numbers'
import type { Session } from '../model/session'
import { Avatar, Button, Empty, Menu, classes } from './controls'
import { useOpened } from './hooks'
import '../styles/inbox.css'

/** With a level's `session` it hears of new items at once. */
export function InboxButton({ client, session }: { client: Client; session?: Session }) {
  const inbox = useOpened(() => new Inbox(client, session), [client, session])
  /** The menu closes when it gets another key. */
  const [visits, setVisits] = useState(0)
  const unread = inbox.page.value?.unread ?? 0
  return (
    <div class="inbox">
      <Menu key={visits} label="Inbox" icon={Bell} stays leftward>
        <Items inbox={inbox} onVisit={() => setVisits(visits + 1)} />
      </Menu>
      {unread > 0 && (
        <span class="unread-count" role="status" aria-label="Unread">
          {unread > 99 ? '99+' : unread}
        </span>
      )}
    </div>
  )
}

function Items({ inbox, onVisit }: { inbox: Inbox; onVisit: () => void }) {
  const { showsRead, starts } = inbox
  const page = inbox.page.value
  if (!page) return <Empty title="Loading your inbox" />
  const { items, next, unread } = page
  const toggleRead = () => {
    starts.value = []
    showsRead.value = !showsRead.value
  }
  return (
    <>
      <header>
        <h3>Inbox</h3>
        <Button label="Show read" pressed={showsRead.value} run={toggleRead} />
        <Button
          label="Mark all as read"
          icon={CheckCheck}
          disabled={unread === 0 || items.length === 0}
          run={() => inbox.markRead({ up_to: items[0]!.id })}
        />
      </header>
      {items.length === 0 && (
        <Empty icon={Bell} title="Nothing waits for you">
          <p>Mentions, replies, review requests, conflicts and deleted work from every level show here.</p>
        </Empty>
      )}
      <ul>
        {items.map((item) => (
          <Item key={item.id} inbox={inbox} item={item} onVisit={onVisit} />
        ))}
      </ul>
      <footer>
        {starts.value.length > 0 && (
          <Button label="Newer" run={() => (starts.value = starts.value.slice(0, -1))} />
        )}
        {next && <Button label="Older" run={() => (starts.value = [...starts.value, next])} />}
      </footer>
    </>
  )
}

function Item({ inbox, item, onVisit }: { inbox: Inbox; item: InboxItem; onVisit: () => void }) {
  const { id, unread, mentioned, activity } = item
  const { author, level, time, summary, link } = activity
  const text = 'text' in activity && activity.text !== summary && activity.text
  const markRead = () => inbox.markRead({ ids: [id] })
  const visit = () => {
    inBackground(markRead())
    // The address does not change, though the page may have moved on from it.
    if (location.hash === new URL(link, ROOT_URL).hash) inBackground(readAddress())
    setTimeout(onVisit)
  }
  return (
    <li class={classes(unread && 'unread')}>
      <a href={ROOT_URL.href + link} onClick={visit}>
        <Avatar name={author} />
        <div>
          <span class="faint">
            {level} · {formatTime(time)}
            {mentioned && <b> · mentions you</b>}
          </span>
          <p class="summary">{summary}</p>
          {text && <p class="text">{text}</p>}
        </div>
      </a>
      {unread && <Button label="Mark as read" icon={Check} run={markRead} />}
    </li>
  )
}
