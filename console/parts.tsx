// Small pieces that the pages share.
import type { ComponentChildren, VNode } from 'preact';

export function State({ state }: { state: string }): VNode {
  return <span class={`state ${state}`}>{state}</span>;
}

/** Messages put commands between backticks. */
export function Message({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? <code>{part}</code> : part))}</>;
}

export function Section(props: { title: string; tools?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <div class="heading">
        <h2>{props.title}</h2>
        {props.tools}
      </div>
      {props.children}
    </section>
  );
}

/** On a narrow screen each row becomes a block, and each cell shows its column's name. */
export function Table(props: {
  head: string[];
  numeric?: string[];
  rows: [key: string, ...cells: ComponentChildren[]][];
}): VNode {
  const { head, numeric = [], rows } = props;
  const classOf = (title: string): string | undefined => (numeric.includes(title) ? 'figure' : undefined);
  return (
    <table class="plain">
      <thead>
        <tr>
          {head.map((title) => (
            <th key={title} class={classOf(title)}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([key, ...cells]) => (
          <tr key={key}>
            {head.map((title, index) => (
              <td key={title} class={classOf(title)} data-label={title}>
                <div>{cells[index]}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
